# A replicated group of three on one machine. docs/containers.md has the steps.
name: apogee

x-member: &member
  build: ../..
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    # No member is ready before the group is founded, so `up --wait` would never return.
    test: [CMD, apogee, health, --live]

x-group: &group
  APOGEE_PEERS: apogee-1:10912,apogee-2:10922,apogee-3:10932
  APOGEE_CLUSTER_SECRET: ${APOGEE_CLUSTER_SECRET:?put 32 or more random characters in .env}

# Clients dial each member, so each has ports of its own, the same inside and out.
# Containers are told a member's name, and all others the address of its published ports.
services:
  apogee-1:
    <<: *member
    environment:
      <<: *group
      APOGEE_ADVERTISE: 172.28.76.128/25=apogee-1,127.0.0.1
      APOGEE_NAMESERVER_PORT: 9876
      APOGEE_BROKER_PORT: 10911
      APOGEE_GRPC_PORT: 8081
      APOGEE_KAFKA_PORT: 9092
      APOGEE_HTTP_PORT: 8080
      APOGEE_SERVER: apogee-1:8080
    ports:
      - 127.0.0.1:9876:9876
      - 127.0.0.1:10909:10909
      - 127.0.0.1:10911:10911
      - 127.0.0.1:8081:8081
      - 127.0.0.1:9092:9092
      - 127.0.0.1:8080:8080
    volumes: ["data-1:/var/lib/apogee"]

  apogee-2:
    <<: *member
    environment:
      <<: *group
      APOGEE_ADVERTISE: 172.28.76.128/25=apogee-2,127.0.0.1
      APOGEE_NAMESERVER_PORT: 9877
      APOGEE_BROKER_PORT: 10921
      APOGEE_GRPC_PORT: 8083
      APOGEE_KAFKA_PORT: 9093
      APOGEE_HTTP_PORT: 8082
      APOGEE_SERVER: apogee-2:8082
    ports:
      - 127.0.0.1:9877:9877
      - 127.0.0.1:10919:10919
      - 127.0.0.1:10921:10921
      - 127.0.0.1:8083:8083
      - 127.0.0.1:9093:9093
      - 127.0.0.1:8082:8082
    volumes: ["data-2:/var/lib/apogee"]

  apogee-3:
    <<: *member
    environment:
      <<: *group
      APOGEE_ADVERTISE: 172.28.76.128/25=apogee-3,127.0.0.1
      APOGEE_NAMESERVER_PORT: 9878
      APOGEE_BROKER_PORT: 10931
      APOGEE_GRPC_PORT: 8085
      APOGEE_KAFKA_PORT: 9094
      APOGEE_HTTP_PORT: 8084
      APOGEE_SERVER: apogee-3:8084
    ports:
      - 127.0.0.1:9878:9878
      - 127.0.0.1:10929:10929
      - 127.0.0.1:10931:10931
      - 127.0.0.1:8085:8085
      - 127.0.0.1:9094:9094
      - 127.0.0.1:8084:8084
    volumes: ["data-3:/var/lib/apogee"]

volumes:
  data-1:
  data-2:
  data-3:

networks:
  default:
    ipam:
      config:
        # Published ports are reached from the gateway, which is outside the containers' range.
        - { subnet: 172.28.76.0/24, gateway: 172.28.76.1, ip_range: 172.28.76.128/25 }
