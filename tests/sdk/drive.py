"""Works through `meanwhile mcp` with the official SDK, once for each way that it can connect.

Run by tests/it/sdk.rs, which supplies a scratch home and the time limit.
"""

import asyncio
import http.client
import os
import re
import shlex
import sys

from mcp import Client, StdioServerParameters

PYTHON = shlex.quote(sys.executable)


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    assert result.structured_content is None
    (content,) = result.content
    return content.text, result.meta["meanwhile/details"]


async def read_until(client, session, pattern):
    output = ""
    while not (match := re.search(pattern, output)):
        _, poll = await call(client, "process", action="poll", sessionId=session, timeout=5000)
        assert poll["status"] == "running", poll
        output += poll["output"]
    return match


async def run_a_command(client):
    tools = await client.list_tools()
    assert {"exec", "process"} <= {tool.name for tool in tools.tools}
    text, details = await call(client, "exec", command="echo hi")
    assert (text, details["exitCode"]) == ("hi", 0)
    refused = await client.call_tool("exec", {"command": "pwd", "dir": "/"})
    assert refused.is_error
    assert "workdir" in refused.content[0].text


async def hear_of_an_exit(client):
    # A result about the session itself might show its end, and so take the event's place.
    command = "until rm go 2>/dev/null; do sleep 0.05; done; echo built; exit 2"
    _, started = await call(client, "exec", command=command, background=True)
    text, details = await call(client, "exec", command="touch go")
    while not details.get("events"):
        text, details = await call(client, "process", action="list")
    (event,) = details["events"]
    assert (event["sessionId"], event["exitCode"]) == (started["sessionId"], 2)
    assert "built" in text


async def use_a_server(client):
    command = f"echo served >page; {PYTHON} -m http.server --bind 127.0.0.1 0"
    _, started = await call(client, "exec", command=command, background=True, timeoutSeconds=0)
    port = (await read_until(client, started["sessionId"], r"port (\d+) "))[1]
    connection = http.client.HTTPConnection("127.0.0.1", int(port))
    connection.request("GET", "/page")
    assert connection.getresponse().read() == b"served\n"
    _, killed = await call(client, "process", action="kill", sessionId=started["sessionId"])
    assert (killed["status"], killed["cleanup"]) == ("killed", "confirmed")


async def work_in_a_repl(client):
    _, started = await call(client, "exec", command=f"{PYTHON} -q", pty=True, background=True)
    session = started["sessionId"]
    await read_until(client, session, ">>> ")
    await call(client, "process", action="submit", sessionId=session, data="6*7")
    await read_until(client, session, "42\n")
    await call(client, "process", action="remove", sessionId=session)


async def main(binary):
    for mode in ["auto", "legacy"]:
        server = StdioServerParameters(command=binary, args=["mcp"], env=dict(os.environ))
        async with Client(server, mode=mode) as client:
            for step in [run_a_command, hear_of_an_exit, use_a_server, work_in_a_repl]:
                await step(client)
        print(f"{mode}: ok")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
