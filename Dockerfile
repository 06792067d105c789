FROM python:3.11-slim

COPY pyproject.toml README.md constraints.txt /src/
COPY floorplan_env /src/floorplan_env
COPY agents /src/agents
COPY planner_wrapper /src/planner_wrapper
COPY benchmarks /src/benchmarks
COPY floorplan_cli /src/floorplan_cli
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[openenv]" \
    && useradd --create-home --uid 1000 player

USER player
WORKDIR /home/player
ENV NUMBA_CACHE_DIR=/home/player/kernels
# Compiles the kernels, so that a container on a like processor starts in seconds.
RUN floorplan eval easy --agent greedy --episodes 1

# OpenEnv's Docker providers look for the server on port 8000.
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["floorplan", "serve", "--host", "0.0.0.0", "--port", "8000"]
