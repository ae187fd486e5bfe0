# Deploys the gateway to SAP BTP Cloud Foundry with its three services.
# README.md beside this file says what goes into the folder "app".
_schema-version: "3.1"
ID: caddy-sap-mcp
version: 1.0.0

modules:
  - name: caddy-sap-mcp
    type: custom
    path: app
    build-parameters:
      builder: custom
      commands: []
      ignore: [.env, default-env.json]
    parameters:
      buildpack: binary_buildpack
      command: chmod +x caddy && exec ./caddy run --config Caddyfile
      memory: 512M
      disk-quota: 512M
      health-check-type: http
      health-check-http-endpoint: /health
      # Keeps what `cf set-env` has set, such as MCP_SECRET.
      keep-existing:
        env: true
    provides:
      - name: gateway
        properties:
          url: ${default-url}
    requires:
      - name: caddy-sap-mcp-xsuaa
      - name: caddy-sap-mcp-destination
      - name: caddy-sap-mcp-connectivity

resources:
  - name: caddy-sap-mcp-xsuaa
    type: org.cloudfoundry.managed-service
    requires:
      - name: gateway
    parameters:
      service: xsuaa
      service-plan: application
      path: xs-security.json
      config:
        xsappname: caddy-sap-mcp-${space}
        # XSUAA sends users back to the gateway alone. The list in
        # xs-security.json names the clients that the gateway sends them on to.
        oauth2-configuration:
          redirect-uris:
            - ~{gateway/url}/oauth/callback

  - name: caddy-sap-mcp-destination
    type: org.cloudfoundry.managed-service
    parameters:
      service: destination
      service-plan: lite

  # Only for on-premise systems behind a Cloud Connector.
  - name: caddy-sap-mcp-connectivity
    type: org.cloudfoundry.managed-service
    parameters:
      service: connectivity
      service-plan: lite
