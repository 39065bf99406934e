FROM python:3.11-slim-bookworm AS build
# npm bundles the map's libraries into the wheel, so that the page needs no CDN.
RUN apt-get update && apt-get install --yes --no-install-recommends npm
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source && cp /source/constraints.txt /wheel

FROM python:3.11-slim-bookworm
# Optional parts: any of "cluster,gpu,train".
ARG EXTRAS=""
# Match the owner of any folder that you mount for writing.
ARG UID=1000
RUN --mount=from=build,source=/wheel,target=/wheel \
    pip install --no-cache-dir --constraint /wheel/constraints.txt \
    "$(echo /wheel/*.whl)${EXTRAS:+[$EXTRAS]}"
RUN useradd --uid "$UID" --create-home tgen && install --directory --owner tgen /store /dumps
USER $UID
WORKDIR /home/tgen
ENV TGEN_HOST=0.0.0.0 TGEN_PORT=8000 TGEN_STORE=/store TGEN_DUMPS=/dumps TGEN_GAME=/binaries
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TGEN_PORT'])); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
CMD ["tgen", "serve"]
