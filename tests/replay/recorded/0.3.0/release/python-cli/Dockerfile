# The environment of python-cli. Copy this file and the scripts into a checkout, and build there.
FROM heragent-base:trixie
COPY . /app
WORKDIR /app
RUN bash /app/prometheus_setup.sh
CMD ["bash", "/app/test.sh"]
