# Gives the computation party a GPU: docker compose -f compose.yaml -f compose.cuda.yaml up
services:
  compute:
    image: inpp:cuda
    build:
      args: {DEVICE: cuda}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
