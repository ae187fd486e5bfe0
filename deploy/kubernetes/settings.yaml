# What caddyfiles/gateway.caddy reads. To expose other backends, mount your own
# file at /etc/caddy/gateway.caddy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sap-mcp
data:
  MCP_HOST: mcp.example.com
  OIDC_ISSUER: https://login.example.com
  OIDC_AUDIENCE: https://mcp.example.com/mcp
  SAP_URL: https://s4.example.com/sap/opu/odata/sap/API_SALES_ORDER_SRV?sap-client=100
  SAP_USER: MCP_READER
  SECRETS_DIR: /run/sap-mcp
