# RabbitMQ 3.12 and later. Each script is one call into the node: the command line tools take a second
# to start and answer for one queue at a time, and the node finishes a call even if its caller dies.
name: rabbitmq
images: ['(^|/)rabbitmq(:|@|$)']
containers: [rabbitmq]
hasLeader: false
refills: true

setup: |
  PATH=$PATH:/opt/bitnami/rabbitmq/sbin:/opt/rabbitmq/sbin
  # The official entrypoint sets this for the server alone.
  case $(hostname) in *.*) export RABBITMQ_USE_LONGNAME="${RABBITMQ_USE_LONGNAME:-true}" ;; esac
  definitions='
    Say = fun(Form, Values) -> io:format(Form ++ "~n", Values) end,
    NodeOf = fun(Other) ->
      list_to_atom(re:replace(atom_to_list(node()), "(^|@)\\K" ++ Pod ++ "(?=[@.]|$)", Other, [global, {return, list}]))
    end,
    Path = fun(Q) -> {resource, Vhost, queue, Name} = amqqueue:get_name(Q), [Vhost, Name] end,
    Title = fun(Q) -> re:replace(rabbit_misc:rs(amqqueue:get_name(Q)), "[^ -~]", "?", [global, unicode]) end,
    Refuse = fun(_, []) -> ok; (Form, [Q | _]) -> throw({refused, io_lib:format(Form, [Title(Q)])}) end,
    Require = fun(true, _) -> ok; (false, Why) -> throw({refused, Why}) end,
    Remaining = fun Again(Items, Holds, Seconds) ->
      case lists:filter(Holds, Items) of
        Left when Left == []; Seconds =< 0 -> Left;
        Left -> timer:sleep(100), Again(Left, Holds, Seconds - 0.1)
      end
    end,
    Lasting = fun() -> [Q || Q <- rabbit_amqqueue:list_durable(), not is_pid(amqqueue:get_exclusive_owner(Q))] end,
    Replicated = fun(Q) -> lists:member(amqqueue:get_type(Q), [rabbit_quorum_queue, rabbit_stream_queue]) end,
    Holders = fun(Q) ->
      case Replicated(Q) andalso maps:get(nodes, amqqueue:get_type_state(Q)) of
        false -> [amqqueue:qnode(Q)];
        Ids when is_map(Ids) -> maps:keys(Ids);
        Nodes -> Nodes
      end
    end,
    On = fun(Node) -> [Q || Q <- Lasting(), lists:member(Node, Holders(Q))] end,
    OnlyOn = fun(Node) -> [Q || Q <- On(Node), Holders(Q) == [Node]] end,
    Status = fun(Q) -> [maps:from_list(Row) || Row <- apply(amqqueue:get_type(Q), status, Path(Q))] end,'
  # Before the server has started, a command line tool would create its own Erlang cookie, which the server might not be
  # able to read.
  has_started() {
    for file in /proc/[0-9]*/comm; do read -r name <"$file" && [ "$name" = beam.smp ] && return; done 2>/dev/null
  }
  # Pod names need no quoting. Print only the first error line: rabbitmqctl's errors are a page long, and end with a
  # hash of the cookie.
  patience=0
  in_node() {
    has_started || { echo 'the server has not started' && return 1; }
    said=$(rabbitmqctl eval "Pod = \"$STS_POD\", Rebuilt = \"${STS_REBUILT:-}\", Peers = \"${STS_PEERS:-}\", $definitions
      try Require(Remaining([node()], fun(_) -> not rabbit:is_running() end, $patience) == [], \"it is not running\"), $1, done
      catch throw:{refused, Reason} -> Say(\"~ts\", [Reason]), refused;
        _:Reason -> Say(\"~0P\", [Reason, 15]), refused end." 2>&1) || { printf '%s\n' "$said" | grep -m 1 ^Error; return 1; }
    printf '%s\n' "${said%refused}"
    [ "${said%done}" != "$said" ]
  }

# A replica has caught up if it votes, and has within three seconds what was committed when it was first asked.
state: |
  in_node '
    Own = [Q || Q <- On(node()), Replicated(Q)],
    KnowsStreams = is_pid(whereis(rabbit_stream_coordinator)) orelse
      not lists:member(rabbit_stream_queue, [amqqueue:get_type(Q) || Q <- Own]),
    Committed = fun(Q) ->
      Marks = [M || Row <- Status(Q), M <- maps:values(maps:with([<<"Commit Index">>, offset], Row))],
      lists:max([-1 | [M || M <- Marks, is_integer(M)]])
    end,
    Has = fun({Q, Mark}) ->
      lists:any(fun
        (#{<<"Node Name">> := Node, <<"Raft State">> := Role, <<"Membership">> := voter, <<"Last Written">> := At}) ->
          Node == node() andalso lists:member(Role, [leader, follower]) andalso is_integer(At) andalso At >= Mark;
        % Before 3.13, every member votes.
        (#{<<"Node Name">> := Node, <<"Raft State">> := Role, <<"Log Index">> := At}) ->
          Node == node() andalso lists:member(Role, [leader, follower]) andalso is_integer(At) andalso At >= Mark;
        (#{node := Node, offset := At}) -> Node == node() andalso is_integer(At) andalso At >= Mark;
        (_) -> false
      end, Status(Q))
    end,
    Behind = Remaining([{Q, Committed(Q)} || KnowsStreams, Q <- Own], fun(Each) -> not Has(Each) end, 3),
    Members = lists:sort(rabbit_nodes:list_members()),
    Only = OnlyOn(node()),
    Critical = [Name || KnowsStreams, length(Members) > 2,
      #{<<"readable_name">> := Name} <- rabbit_upgrade_preparation:list_with_minimum_quorum_for_cli()]
      -- [rabbit_data_coercion:to_binary(rabbit_misc:rs(amqqueue:get_name(Q))) || Q <- Only],
    Exports = fun(Module, Name, Arity) -> code:ensure_loaded(Module), erlang:function_exported(Module, Name, Arity) end,
    % Classic queues could be mirrored before 4.0.
    Unmirrored = [Q || Exports(rabbit_amqqueue, list_local_mirrored_classic_without_synchronised_mirrors, 0),
      Q <- rabbit_amqqueue:list_local_mirrored_classic_without_synchronised_mirrors(),
      element(2, rabbit_mirror_queue_misc:suggested_queue_nodes(Q)) /= []],
    Faults =
      [{healthy, "it is in maintenance mode"} || rabbit_maintenance:is_being_drained_local_read(node())] ++
      [{healthy, "it has a memory or disk alarm"} || {{resource_limit, _, Node}, _} <- rabbit_alarm:get_alarms(), Node == node()] ++
      [{healthy, "the stream coordinator has not added it yet"} || not KnowsStreams] ++
      [{healthy, ["its replica of ", Title(Q), " has not caught up"]} || {Q, _} <- Behind] ++
      [{stoppable, [re:replace(rabbit_data_coercion:to_binary(Name), "[^ -~]", "?", [global]), " would lose its quorum"]} || Name <- Critical] ++
      [{stoppable, [Title(Q), " has no synchronised mirror on another node: run rabbitmqctl sync_queue"]} || Q <- Unmirrored] ++
      [{emptiable, "before RabbitMQ 3.13, its peers could not be told to forget it"} || not Exports(rabbit_db_cluster, forget_member, 2)] ++
      [{emptiable, ["it has the only copy of ", Title(Q)]} || Q <- Only] ++
      [{emptiable, "the delayed message plugin keeps messages on one node"} || lists:keymember(rabbitmq_delayed_message_exchange, 1, application:which_applications())] ++
      [{emptiable, "it is not named after its pod, so its peers could not be told to forget it"} || NodeOf("other") == node()],
    Say("data=~ts", [rabbit:data_dir()]),
    Say("members=~b~ncluster=~b", [length(rabbit_nodes:list_running()), erlang:phash2(Members)]),
    [Say("~s=~s", [Key, not lists:keymember(Key, 1, Faults)]) || Key <- [healthy, stoppable, emptiable]],
    [Say("note=~ts", [Note]) || {_, Note} <- lists:sublist(Faults, 1)]'

# Check again: a client may have declared a queue on this node between the last check and its stop.
vouch: |
  in_node '
    Node = NodeOf(Rebuilt),
    Require(lists:member(Node, rabbit_nodes:list_members()), [atom_to_list(Node), " is not in the cluster"]),
    Refuse("it has the only copy of ~ts", OnlyOn(Node)),
    Down = [Node | rabbit_nodes:list_members() -- rabbit_nodes:list_running()],
    Refuse("~ts has no quorum without it", [Q || Q <- On(Node), 2 * length(Holders(Q) -- Down) =< length(Holders(Q))])'

# Does what forget_cluster_node does, in steps that are safe to repeat. forget_cluster_node itself silently deletes
# classic queues.
forget: |
  in_node '
    Node = NodeOf(Rebuilt),
    Require(not lists:member(Node, [node() | nodes()]), "it is still running"),
    Refuse("it has the only copy of ~ts", OnlyOn(Node)),
    rabbit_quorum_queue:shrink_all(Node),
    rabbit_stream_queue:delete_all_replicas(Node),
    [ok = rabbit_stream_coordinator:forget_node(Node) || erlang:function_exported(rabbit_stream_coordinator, forget_node, 1)],
    [ok = rabbit_db_cluster:forget_member(Node, false) || lists:member(Node, rabbit_nodes:list_members())],
    Remaining([Node], fun(_) -> On(Node) /= [] end, 3),
    Refuse("it is still a member of ~ts", On(Node))'

# When the first ordinal starts with an empty volume, it forms a new cluster, so this waits inside the node to act
# before clients connect. Joining a cluster erases a node, so clients are blocked and its queues are counted first. A
# queue with an even number of members is one that has lost this node.
rejoin: |
  patience=30
  in_node '
    register(sts_storage_rejoin, self()),
    Others = [NodeOf(Each) || Each <- string:lexemes(Peers, " ")],
    Require(Others /= [], "no peer is Ready"),
    IsEmpty = fun(Q) ->
      case amqqueue:get_type(Q) of
        rabbit_stream_queue -> [At || #{offset := At} <- Status(Q)] == [-1];
        rabbit_quorum_queue -> {ok, #{machine := #{num_messages := Count}}, _} = ra:member_overview(amqqueue:get_pid(Q)), Count == 0;
        _ -> rabbit_amqqueue:info(Q, [messages]) == [{messages, 0}]
      end
    end,
    RequireNoData = fun() ->
      Known = erpc:call(hd(Others), rabbit_amqqueue, list_names, [], 30000),
      Refuse("it runs alone, and joining would erase its ~ts: move the messages, and delete that queue",
        [Q || Q <- Lasting(), not (lists:member(amqqueue:get_name(Q), Known) andalso IsEmpty(Q))])
    end,
    case rabbit_nodes:list_members() == [node()] of
      false -> ok;
      true ->
        RequireNoData(),
        try
          ok = rabbit_maintenance:suspend_all_client_listeners(),
          {ok, _} = rabbit_maintenance:close_all_client_connections(),
          timer:sleep(1000),
          RequireNoData(),
          % Joining leaves these behind, and they would pass for members of the queues and the coordinator of its peers.
          [{ok, _} = rabbit_amqqueue:delete(Q, false, false, <<"sts-storage">>) || Q <- Lasting(), Replicated(Q)],
          [ok = ra:force_delete_server(coordination, {rabbit_stream_coordinator, node()}) || is_pid(whereis(rabbit_stream_coordinator))]
        catch Class:Cause -> rabbit_maintenance:resume_all_client_listeners(), erlang:raise(Class, Cause, [])
        end,
        try ok = rabbit:stop(), ok = rabbit_db_cluster:join(hd(Others), disc) after rabbit:start() end
    end,
    Require(Others -- rabbit_nodes:list_members() == [], "it is in another cluster than its peers"),
    Short = fun() -> [Q || Q <- Lasting(), length(Holders(Q)) rem 2 == 0, not lists:member(node(), Holders(Q))] end,
    [case amqqueue:get_type(Q) of
      rabbit_quorum_queue -> apply(rabbit_quorum_queue, add_member, Path(Q) ++ [node(), promotable, 60000]);
      rabbit_stream_queue -> apply(rabbit_stream_queue, add_replica, Path(Q) ++ [node()])
    end || Q <- Short()],
    Remaining([node()], fun(_) -> Short() /= [] end, 3),
    Refuse("it is not yet a member of ~ts", Short())'
