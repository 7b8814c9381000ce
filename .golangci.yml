version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - misspell
    - unconvert
  exclusions:
    presets:
      - std-error-handling
  settings:
    # Imports between top-level folders point one way: cmd, failover, broker, persistence, lock, protocol.
    depguard:
      rules:
        failover:
          files: ["${base-path}/failover/**", "!$test"]
          deny:
            - pkg: baton/cmd
        broker:
          files: ["${base-path}/broker/**", "!$test"]
          deny:
            - pkg: baton/cmd
            - pkg: baton/failover
        persistence:
          files: ["${base-path}/persistence/**", "!$test"]
          deny:
            - pkg: baton/cmd
            - pkg: baton/failover
            - pkg: baton/broker
        lock:
          files: ["${base-path}/lock/**", "!$test"]
          deny:
            - pkg: baton/cmd
            - pkg: baton/failover
            - pkg: baton/broker
            - pkg: baton/persistence
        protocol:
          files: ["${base-path}/protocol/**", "!$test"]
          deny:
            - pkg: baton/cmd
            - pkg: baton/failover
            - pkg: baton/broker
            - pkg: baton/persistence
            - pkg: baton/lock
formatters:
  enable:
    - gofmt
