# A whole study on one host. It reads data/compute/schema.toml, data/north/north.csv and
# data/south/south.csv. In a real study, each organisation runs only its own service.
name: inpp

# No service names an image, so each gets a tag of its own. Their layers are shared.
x-party: &party
  build: &build
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    INPP_LOG_FORMAT: json

x-member: &member
  <<: *party
  depends_on:
    compute:
      condition: service_healthy

x-owner: &owner
  <<: *member
  build:
    <<: *build
    target: ${OWNER_IMAGE:-owner} # `whole` for groups and federated runs
  restart: on-failure:10
  command:
    - sh
    - -ec
    - |
      test -e home/membership.toml || inpp join invite/party.invite
      exec inpp input serve data/$$NAME.csv $$WHOSE_ROWS

services:
  compute:
    <<: *party
    restart: unless-stopped
    command:
      - sh
      - -ec
      - |
        test -e home/compute.toml || inpp compute init --schema data/schema.toml \
          --listen ${INPP_LISTEN:-0.0.0.0:7443} --name ${INPP_NAME:-compute}
        invite() {
          test -e invites/$$1/party.invite ||
            inpp compute invite $$1 --role $$2 --out invites/$$1/party.invite
        }
        invite north input
        invite south input
        invite analyst results
        exec inpp compute serve
    healthcheck:
      test: [CMD, inpp, compute, status]
      interval: 15s
      start_period: 60s
    volumes:
      - compute:/var/lib/inpp/home
      - ./data/compute:/var/lib/inpp/data:ro
      - north-invite:/var/lib/inpp/invites/north
      - south-invite:/var/lib/inpp/invites/south
      - analyst-invite:/var/lib/inpp/invites/analyst

  north:
    <<: *owner
    environment: {NAME: north, WHOSE_ROWS: "${WHOSE_ROWS:-}", INPP_LOG_FORMAT: json}
    volumes:
      - north:/var/lib/inpp/home
      - north-invite:/var/lib/inpp/invite:ro
      - ./data/north:/var/lib/inpp/data:ro

  south:
    <<: *owner
    environment: {NAME: south, WHOSE_ROWS: "${WHOSE_ROWS:-}", INPP_LOG_FORMAT: json}
    volumes:
      - south:/var/lib/inpp/home
      - south-invite:/var/lib/inpp/invite:ro
      - ./data/south:/var/lib/inpp/data:ro

  # It joins, lists the models and ends. Use it with `docker compose run analyst inpp results ...`.
  analyst:
    <<: *member
    command:
      - sh
      - -ec
      - |
        test -e home/membership.toml || inpp join invite/party.invite
        exec inpp results list
    volumes:
      - analyst:/var/lib/inpp/home
      - analyst-invite:/var/lib/inpp/invite:ro
      - analyst-out:/var/lib/inpp/out

volumes:
  compute:
  north:
  south:
  analyst:
  analyst-out:
  north-invite:
  south-invite:
  analyst-invite:
