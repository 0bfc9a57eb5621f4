# One MongoDB replica set, or a server on its own.
name: mongodb
images: ['(^|/)(mongo|mongodb|mongodb-(community|enterprise)-server|percona-server-mongodb)(:|@|$)']
containers: [mongod, mongodb, mongo]
hasLeader: true
refills: true
unit: seconds

setup: |
  PATH=$PATH:/opt/bitnami/mongodb/bin
  program=$(command -v mongosh || command -v mongo || echo mongosh)
  STS_SOURCE=admin STS_USER=$(secret MONGO_INITDB_ROOT_USERNAME MONGODB_INITDB_ROOT_USERNAME MONGODB_ROOT_USER)
  STS_PASSWORD=$(secret MONGO_INITDB_ROOT_PASSWORD MONGODB_INITDB_ROOT_PASSWORD MONGODB_ROOT_PASSWORD)
  # Percona's members authenticate to each other with certificates, even where a key file is mounted. Its operator keeps
  # these files current when the password changes.
  if [ -z "$STS_PASSWORD" ]; then
    PERCONA_USER_FILE=/etc/users-secret/MONGODB_CLUSTER_ADMIN_USER
    PERCONA_PASSWORD_FILE=/etc/users-secret/MONGODB_CLUSTER_ADMIN_PASSWORD
    STS_USER=$(secret PERCONA_USER MONGODB_CLUSTER_ADMIN_USER)
    STS_PASSWORD=$(secret PERCONA_PASSWORD MONGODB_CLUSTER_ADMIN_PASSWORD)
  fi
  # MongoDB's operator gives the container no password, only the key file that members use to authenticate to each other.
  for file in /var/lib/mongodb-mms-automation/authentication/keyfile /etc/mongodb-secrets/mongodb-key; do
    [ -n "$STS_PASSWORD" ] || [ ! -r "$file" ] || STS_SOURCE=local STS_USER=__system STS_PASSWORD=$(tr -d ' \t\r\n' <"$file")
  done
  export STS_SOURCE STS_USER="${STS_USER:-root}" STS_PASSWORD
  # A Service named mongodb sets MONGODB_PORT to tcp://...
  port=${MONGODB_PORT_NUMBER:-${MONGODB_PORT:-}} flags=${MONGODB_CLIENT_EXTRA_FLAGS:-}
  case $port in '' | *[!0-9]*) port=27017 ;; esac
  # Percona's entrypoint joins the certificate and its key in this file.
  if [ -z "$flags" ] && [ -r /tmp/tls.pem ] && grep -q requireTLS /proc/1/cmdline; then
    flags='--tls --tlsCertificateKeyFile /tmp/tls.pem --tlsCAFile /etc/mongodb-ssl/ca.crt'
  fi
  # We connect to the server's local address, which is in no certificate.
  case $flags in *AllowInvalidHostnames*) ;; *--tls*) flags="$flags --tlsAllowInvalidHostnames" ;; esac
  # The legacy mongo shell throws fewer errors than mongosh, and doesn't print the error last.
  evaluate() {
    "$program" --quiet --norc --host "$STS_POD_IP" --port "$port" $flags --eval "
      function variable(name) { return typeof process === 'object' ? process.env[name] : _getEnv(name); }
      function run(command) { var reply = db.adminCommand(command); if (!reply.ok) throw Error(reply.errmsg); return reply; }
      function say(key, value) { print(key + '=' + value); }
      try {
        var hello = run({ isMaster: 1 });
        if (variable('STS_PASSWORD') && !hello.arbiterOnly &&
          !db.getSiblingDB(variable('STS_SOURCE')).auth(variable('STS_USER'), variable('STS_PASSWORD')))
          throw Error('Authentication failed.');
        $1
      } catch (error) { print(error.message); quit(1); }
      quit(0);"
  }

state: |
  evaluate '
    if (hello.msg === "isdbgrid") throw Error("it is a router, with no data of its own");
    say("leader", hello.ismaster === true);
    try { if (!hello.arbiterOnly) say("data", (run({ getCmdLineOpts: 1 }).parsed.storage || {}).dbPath || "/data/db"); } catch (_) {}
    if (!hello.setName && hello.isreplicaset) {
      say("healthy", false); say("note", "it is in no replica set yet");
    } else if (!hello.setName) {
      say("role", "standalone"); say("healthy", true); say("switchover", false);
    } else if (hello.arbiterOnly) {
      say("role", "arbiter"); say("healthy", Boolean(hello.primary));
    } else {
      var members = run({ replSetGetStatus: 1 }).members, config = run({ replSetGetConfig: 1 }).config;
      var self = members.find((each) => each.self), primary = members.find((each) => each.state === 1);
      var well = members.filter((each) => [1, 2, 7].includes(each.state)).map((each) => each._id);
      var serves = hello.ismaster === true || hello.secondary === true;
      say("role", self.stateStr === "STARTUP2" ? "syncing" : self.stateStr.toLowerCase());
      say("healthy", serves && Boolean(primary));
      say("cluster", String(config.settings.replicaSetId).match(/[0-9a-f]{24}/)[0]);
      say("members", well.length);
      say("position", Math.floor(self.optimeDate / 1000));
      if (primary) say("target", Math.floor(primary.optimeDate / 1000));
      say("switchover", config.members.some((each) => each._id !== self._id && each.priority > 0));
      // What is left without it must be a majority of all the voters, of which some may be in no pod of ours.
      var voters = config.members.filter((each) => each.votes > 0).map((each) => each._id);
      var voting = voters.filter((id) => well.includes(id));
      if (voting.length < voters.length && 2 * voting.filter((id) => id !== self._id).length <= voters.length) {
        say("stoppable", false); say("note", "only " + voting.length + " of " + voters.length + " voters are healthy");
      }
      if (!serves) say("note", "its state is " + self.stateStr);
      else if (!primary) say("note", "it sees no primary");
    }'

# The server holds writes until a majority has them all, and then calls the election. It fails if they don't catch up.
switchover: |
  evaluate 'if (hello.ismaster) run({ replSetStepDown: 120, secondaryCatchUpPeriodSecs: 10 });'

flush: |
  evaluate 'if (!hello.arbiterOnly) run({ fsync: 1 });'
