# Build from the root of the checkout: docker build -f deploy/Dockerfile -t caddy-sap-mcp .
# Mount your Caddyfile at /etc/caddy/Caddyfile, or run one of those beside it:
#   docker run … caddy-sap-mcp run --config /etc/caddy/replicas.Caddyfile
FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN make build && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/caddy /usr/bin/caddy
COPY --from=build /src/caddyfiles /etc/caddy
COPY --from=build --chown=65532:65532 /data /data

# /data holds certificates, the sealing key and write records. Keep it on a volume.
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data
# It is also the only folder that can be written to.
ENV AUDIT_FILE=/data/mcp-audit.json TMPDIR=/data
VOLUME /data
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/bin/caddy"]
CMD ["run", "--config", "/etc/caddy/Caddyfile"]
