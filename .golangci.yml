version: "2"

run:
  build-tags: [java, servers, browser, scripts, containers, release]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # Data is made durable by Sync, whose error is always checked.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      # Imports point from front ends to behaviour to storage, never back.
      # Only cli, server, sim and testservers, which assemble the rest, are under no rule.
      rules:
        storage:
          files: ["**/internal/{env,filecache,state,share,frame,roster,log,replica,store,index,recent,catchup,cluster,message,recordbatch,inflate,filter,group,pop,rebalance,coordinator,dispatch,bookmark,browse,producers,trace,auth,metrics,access,refusal,naming,nap,history,journey}/*.go", "!$test"]
          deny:
            - { pkg: github.com/apogeemq/apogee/internal/broker, desc: the broker imports these packages }
        no-protocol:
          files: ["**/internal/{env,filecache,state,share,frame,roster,log,replica,store,index,recent,catchup,cluster,message,recordbatch,inflate,filter,group,pop,rebalance,coordinator,dispatch,bookmark,browse,producers,trace,auth,metrics,access,refusal,naming,nap,history,journey,broker,doctor,door}/*.go", "!$test"]
          deny:
            - { pkg: github.com/apogeemq/apogee/internal/wire, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/transport, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/caller, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/remoting, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/nameserver, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/grpcapi, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/kafka, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/admin, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/relay, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/signed, desc: only front ends know a request format }
            - { pkg: github.com/apogeemq/apogee/internal/server, desc: the server assembles these packages }
        front-ends:
          files: ["**/internal/{wire,transport,signed,advertise,door,doctor,reshape,importer,settings,caller,move,demo,relay,remoting,nameserver,admin,adminclient,grpcapi,kafka,console,bench}/*.go", "!$test"]
          deny:
            - { pkg: github.com/apogeemq/apogee/internal/store, desc: front ends go through the broker }
            - { pkg: github.com/apogeemq/apogee/internal/index, desc: front ends go through the broker }
            - { pkg: github.com/apogeemq/apogee/internal/replica, desc: front ends go through the broker }
            - { pkg: github.com/apogeemq/apogee/internal/log, desc: front ends go through the broker }
        no-files-or-programs:
          files: ["**/internal/{admin,remoting,nameserver,grpcapi,kafka,console,broker,dispatch,bookmark,browse,recent,relay,auth,access}/*.go", "!$test"]
          deny:
            - { pkg: os, desc: no request may name a file or run a program }
            - { pkg: path/filepath, desc: no request may name a file }
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `.*Close` is not checked'

formatters:
  enable: [gofmt, goimports]
