# PostgreSQL under Patroni, through its REST API.
name: patroni
images:
  - '(^|/)([^/:@]*-)?(patroni|spilo(-[a-z]+)?(-\d+)?|timescaledb-ha|crunchy-postgres(-gis)?)(:|@|$)'
  - '(^|/)percona-distribution-postgresql(-with-postgis)?(:|@|$)'
  # Percona's operator has its own image, and those of PgBouncer and pgBackRest, under this name too.
  - '(^|/)percona-postgresql-operator:[^@]*-postgres(-gis[^@]*|-ha)?(@|$)'
containers: [patroni, postgres, database, timescaledb]
hasLeader: true
refills: true
unit: bytes

# Patroni's own modules read its settings, so addresses, certificates and passwords are those that the server has.
setup: |
  cd /
  python=$(command -v patroni) && read -r python <"$python"
  case $python in '#!'*python*) python=${python#??} ;; *) python=python3 ;; esac
  patroni() { $python -c '
  import contextlib, glob, json, os, re, sys, time
  from patroni.config import Config
  from patroni.request import PatroniRequest

  def read(file):
      with open(file, errors="replace") as stream:
          return stream.read()

  def config_of_server():
      for process in glob.glob("/proc/[0-9]*"):
          with contextlib.suppress(OSError):
              command = re.fullmatch(r"[^ ]*python[^ ]* (?:-\w+ )*(?:[^ ]*/)?patroni(?:\.py)? (.*?) ?", read(process + "/cmdline").replace("\0", " "))
              if command:
                  # An entrypoint may have set some. Only the user of the server can read them.
                  with contextlib.suppress(OSError):
                      os.environ.update(re.findall(r"(?<![^\0])(PATRONI_\w+)=([^\0]*)", read(process + "/environ")))
                  return command[1] and os.path.join(process, "cwd", command[1])
      return os.environ.get("PATRONICTL_CONFIG_FILE")

  config = Config(config_of_server(), validator=None)
  name, api = config.get("name"), config.get("restapi") or {}
  address = api.get("connect_address") or api.get("listen")
  if not (name and address):
      sys.exit("found no settings of Patroni with a name and an address")
  base = ("https://" if api.get("certfile") else "http://") + address
  client = PatroniRequest(config)

  def get(url):
      reply = client.request("GET", url, timeout=8, retries=False)
      return json.loads(reply.data) if reply.status == 200 else sys.exit(f"{url} answered {reply.status}")

  cluster = get(base + "/cluster")
  leads = lambda member: member["role"] in ("leader", "standby_leader")
  tags = lambda member: member.get("tags", {})
  may_lead = lambda member: not (leads(member) or tags(member).get("nofailover") or tags(member).get("failover_priority") == 0)
  leader = next(filter(leads, cluster["members"]), None)
  is_leader = bool(leader) and leader["name"] == name
  '"$1"; }

# Some of these images also run PostgreSQL without Patroni.
detect: |
  for file in /proc/[0-9]*/cmdline; do tr '\0' ' ' <"$file" && echo; done 2>/dev/null |
    grep -Eq '^[^ ]*python[^ ]* (-[^ ]+ )*([^ ]*/)?patroni(\.py)? '
# Query the servers for their positions, because those in Patroni's configuration store are up to loop_wait old.
state: |
  patroni '
  position = lambda status: status.get("xlog", {}).get("location") or status.get("xlog", {}).get("replayed_location")
  own, target, fault = get(base + "/patroni"), None, None
  if own["state"] != "running":
      fault = "PostgreSQL is " + own["state"]
  elif not leader:
      fault = "nobody holds the leader lock"
  elif is_leader != (own["role"] in ("master", "primary", "standby_leader")):
      fault = "its role is changing"
  elif not is_leader:
      source = get(leader["api_url"])
      target = position(source)
      # Older releases have no replication_state, and only the sender knows.
      for member in cluster["members"]:
          if member["name"] == tags(own).get("replicatefrom"):
              source = get(member["api_url"])
      sent = [each["state"] for each in source.get("replication", []) if each["application_name"] == name]
      if not target or "streaming" not in sent + [own.get("replication_state")]:
          fault = "it is not streaming from the leader"
  # The leader checks its replicas too, because some may be in no pod that the plugin asks.
  streaming = [each["application_name"] for each in own.get("replication", []) if each["state"] == "streaming"]
  cut_off = [each["name"] for each in cluster["members"] if is_leader and each["name"] not in streaming + [name] and not tags(each).get("replicatefrom")]
  needed = "Patroni is paused, and would not start PostgreSQL again" if cluster.get("pause") else cut_off and cut_off[0] + " is not streaming from it"
  answer = dict(
      id=name, leader=is_leader, role="leader" if is_leader else "replica", healthy=not fault,
      position=position(own), target=target, members=len(cluster["members"]), cluster=own.get("database_system_identifier"),
      data=(config.get("postgresql") or {}).get("data_dir"), stoppable=not needed, switchover=any(map(may_lead, cluster["members"])),
      note=fault or needed or None)
  for key, value in answer.items():
      if value is not None:
          print(f"{key}={json.dumps(value) if isinstance(value, bool) else value}")
  '

# In synchronous mode only a synchronous standby may take over, and after a restart Patroni needs a loop to name one.
switchover: |
  patroni '
  for attempt in range(60):
      if not any(leads(member) and member["name"] == name for member in cluster["members"]):
          sys.exit()
      rank = lambda member: (member["role"] in ("sync_standby", "quorum_standby"), member["name"] == os.environ["STS_CANDIDATE_ID"])
      candidate = max(filter(may_lead, cluster["members"]), key=rank, default=None) or sys.exit("no member may be promoted")
      reply = client.request("POST", base + "/switchover", {"leader": name, "candidate": candidate["name"]}, retries=False)
      said = reply.data.decode()
      # A slow switchover continues in the background, and the plugin waits for the leader to change.
      if reply.status == 200 or "status unknown" in said:
          sys.exit()
      if reply.status != 412:
          break
      time.sleep(1)
      cluster = get(base + "/cluster")
  sys.exit(f"Patroni answered {reply.status}: {said}")
  '

flush: |
  patroni '
  from patroni.psycopg import connect
  settings = config["postgresql"]
  port, socket, host = (line.strip() for line in read(settings["data_dir"] + "/postmaster.pid").split("\n")[3:6])
  login = dict(settings.get("authentication", {}).get("superuser", {}))
  login["user"] = login.pop("username", "postgres")
  host = socket if socket and (settings.get("use_unix_socket") or not host) else "localhost" if host in ("*", "0.0.0.0", "::") else host
  connect(host=host, port=port, dbname=settings.get("database", "postgres"), connect_timeout=10, **login).cursor().execute("checkpoint")
  '
