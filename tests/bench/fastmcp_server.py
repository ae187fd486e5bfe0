"""Serves an OpenAPI file with FastMCP: fastmcp_server.py SPEC BASE_URL PORT."""

import json
import sys

import httpx
from fastmcp import FastMCP

spec, base_url, port = sys.argv[1:]
with open(spec, encoding="utf-8") as file:
    server = FastMCP.from_openapi(json.load(file), client=httpx.AsyncClient(base_url=base_url))
server.run("http", host="127.0.0.1", port=int(port), json_response=True, log_level="warning", show_banner=False)
