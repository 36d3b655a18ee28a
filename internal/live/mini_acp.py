"""Run mini-swe-agent as an ACP agent, so that eval judges it as it judges any other.

Usage: mini_acp.py BASE_URL TEMPERATURE MAX_TOKENS MAX_STEPS

It keeps the prompts of mini-swe-agent's own settings for models without native tool calls.
"""

import json
import os
import sys

import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel

# Libraries print to stdout, which belongs to the protocol.
protocol, sys.stdout = sys.stdout, sys.stderr


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), file=protocol, flush=True)


def update(**content: object) -> None:
    send(method="session/update", params={"sessionId": "mini", "update": content})


def solve(task: str) -> dict[str, object]:
    """Run the agent to its own end, report what it did, and return the answer to the prompt."""
    url, temperature, max_tokens, max_steps = sys.argv[1:]
    config = yaml.safe_load((package_dir / "config" / "mini_textbased.yaml").read_text())
    config["model"]["model_kwargs"] |= {
        "api_base": url,
        "api_key": "dummy",
        "temperature": float(temperature),
        "max_tokens": int(max_tokens),
    }
    model = LitellmTextbasedModel(model_name="openai/smollm3", cost_tracking="ignore_errors", **config["model"])
    environment = LocalEnvironment(cwd=os.getcwd(), **config["environment"])
    agent = DefaultAgent(model, environment, **config["agent"] | {"step_limit": int(max_steps)})
    agent.run(task)

    read = written = 0
    for message in agent.messages[2:]:  # the first two are its prompts
        response = message.get("extra", {}).get("response")
        if response:
            read += response["usage"]["prompt_tokens"]
            written += response["usage"]["completion_tokens"]
        text = f"{message['role']}: {message['content']}\n\n"
        update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})
    usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
    return {"stopReason": "end_turn", "usage": usage}


for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case "initialize":
            send(id=request["id"], result={"protocolVersion": 1, "agentCapabilities": {}})
        case "session/new":
            send(id=request["id"], result={"sessionId": "mini"})
        case "session/prompt":
            prompt = "\n".join(block["text"] for block in request["params"]["prompt"])
            # The task is the last paragraph. Those before it are agentrun's words on the policy.
            send(id=request["id"], result=solve(prompt.strip().split("\n\n")[-1]))
