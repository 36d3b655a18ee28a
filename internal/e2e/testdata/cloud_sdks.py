"""Sends again, with a vendor's SDK, the request that agentrun sent. Prints the text of the reply.

Arguments: the SDK, the server's address and the model. Standard input: agentrun's request, as JSON.
"""

import base64
import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import anthropic
import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

REGION = "eu-west-1"


def check_signature(address: str, sent: dict[str, Any], body: bytes) -> None:
    """Has botocore sign agentrun's very request."""
    headers = {name.lower(): values[0] for name, values in sent["Header"].items()}
    fields = dict(field.strip().split("=") for field in headers["authorization"].split(" ", 1)[1].split(","))
    signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
    request = AWSRequest("POST", address + sent["URL"], headers=signed, data=body)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(botocore.session.get_session().get_credentials(), "bedrock", REGION)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    if signature != fields["Signature"]:
        sys.exit(f"botocore signs {signature}, and agentrun {fields['Signature']}")


def send(sdk: str, address: str, model: str, body: bytes) -> Iterable[dict[str, Any]]:
    if sdk == "botocore":
        runtime = botocore.session.get_session().create_client("bedrock-runtime", REGION, endpoint_url=address)
        answer = runtime.invoke_model_with_response_stream(
            modelId=model, body=body, contentType="application/json", accept="application/json"
        )
        return [json.loads(event["chunk"]["bytes"]) for event in answer["body"]]

    client: anthropic.AnthropicBedrock | anthropic.AnthropicVertex
    if sdk == "bedrock":
        client = anthropic.AnthropicBedrock(aws_region=REGION, base_url=address)
    else:
        client = anthropic.AnthropicVertex(
            region="global", project_id="dummy", base_url=address + "/v1", access_token=os.environ["TOKEN"]
        )
    # The SDK is left to place the model, the stream and the betas. By itself it would ask for a later version.
    fields = json.loads(body)
    version = fields.pop("anthropic_version")
    for name in ("stream", "anthropic_beta"):
        fields.pop(name, None)
    events = client.messages.create(
        **fields,
        model=model,
        stream=True,
        extra_body={"anthropic_version": version},
        extra_headers={"anthropic-beta": "interleaved-thinking-2025-05-14"},
    )
    return [event.to_dict() for event in events]


def main() -> None:
    sdk, address, model = sys.argv[1:]
    sent = json.load(sys.stdin)
    body = base64.b64decode(sent["Body"])
    if sent["Header"]["Authorization"][0].startswith("AWS4"):
        check_signature(address, sent, body)
    print("".join(event.get("delta", {}).get("text", "") for event in send(sdk, address, model, body)))


main()
