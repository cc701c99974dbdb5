# Gives the computation party a GPU: docker compose -f compose.yaml -f compose.cuda.yaml up
# It needs NVIDIA's driver 580 and a Turing card, or newer. Otherwise, set TORCH_INDEX.
services:
  compute:
    build:
      args: {DEVICE: cuda, TORCH_INDEX: "${TORCH_INDEX:-}"}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
