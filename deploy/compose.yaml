# A pair on one volume:  BATON_PASSWORD=... docker compose -f deploy/compose.yaml up
# Clients use failover:(tcp://localhost:61616,tcp://localhost:61617), or STOMP on 61613 and 61614.
# The consoles are at http://localhost:8161 and :8162, with the same login.
name: baton

x-login: &login
  BATON_USER: ${BATON_USER:-admin}
  BATON_PASSWORD: ${BATON_PASSWORD:?choose a password}

x-node: &node
  build: ..
  volumes: [data:/data]
  restart: unless-stopped

services:
  a:
    <<: *node
    environment:
      <<: *login
      BATON_ADMIN_URL: http://localhost:8161
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:61613:61613", "127.0.0.1:8161:8161"]
  b:
    <<: *node
    environment:
      <<: *login
      BATON_ADMIN_URL: http://localhost:8162
    ports: ["127.0.0.1:61617:61616", "127.0.0.1:61614:61613", "127.0.0.1:8162:8161"]

volumes:
  data:
