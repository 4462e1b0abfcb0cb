# From the top of the checkout: docker build -f deploy/Dockerfile -t ontarget .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY alembic alembic
COPY monitor monitor
COPY ontarget ontarget
RUN python -m venv /opt/ontarget \
    && /opt/ontarget/bin/pip install --no-cache-dir -c constraints.txt '.[postgresql,mysql,s3,delta,iceberg]'

FROM python:3.11-slim
COPY --from=build /opt/ontarget /opt/ontarget
RUN useradd --uid 10001 --home-dir /var/lib/ontarget --create-home ontarget
ENV PATH=/opt/ontarget/bin:$PATH
USER 10001
WORKDIR /var/lib/ontarget
VOLUME /var/lib/ontarget
EXPOSE 19720
ENTRYPOINT ["ontarget"]
# The configuration should say `data_dir: /var/lib/ontarget`.
CMD ["run", "-c", "/etc/ontarget/ontarget.yaml", "--listen", "0.0.0.0:19720"]
