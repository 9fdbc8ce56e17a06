ARG BASE=python:3.14-slim

FROM ${BASE} AS build
# gunicorn's C parser does not come as a wheel everywhere.
RUN apt-get update -qq && apt-get install -qqy --no-install-recommends gcc libc6-dev
# Optional dependencies, as in `--build-arg EXTRAS='[fast,encoder]'`.
ARG EXTRAS="[fast]"
COPY pyproject.toml README.md /source/
COPY migrations /source/migrations
COPY service /source/service
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/source${EXTRAS}"
COPY docker/entrypoint /opt/entrypoint
# Numba files a kernel under its source's path, so the package must stay where it is now.
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/entrypoint /opt/venv/bin/python -c "import weightd.server.app, weightd.server.supervisor" \
    && chmod -R a+rX /opt

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /tmp weightd && install -d -o weightd /data
COPY --from=build /opt /opt
ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/tmp/kernels HF_HOME=/data/encoders PYTHONUNBUFFERED=1
USER 10001
# Encoders go here, and the SQLite file unless WEIGHTD_DATABASE_URL is set. Only /tmp is written besides.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["/opt/entrypoint"]
CMD ["weightd", "serve", "--host", "0.0.0.0"]
