"""How to reach each kind of server, whether it is a local process or a container."""

import base64

PROJECT = "demo-sessionstore"
REGION = "us-east-1"
COSMOS_KEY = base64.b64encode(b"sessionstore-test-key").decode()


def dynamodb_url(address: str) -> str:
    return f"dynamodb://genkit-sessions?region={REGION}&endpoint_url=http://{address}"


def dynamodb_environment(address: str) -> dict[str, str | None]:
    """Keep boto3 away from real credentials, real endpoints and the metadata service."""
    return {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_SESSION_TOKEN": None,
        "AWS_SECURITY_TOKEN": None,
        "AWS_PROFILE": None,
        "AWS_DEFAULT_PROFILE": None,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ENDPOINT_URL_DYNAMODB": f"http://{address}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def firestore_url(address: str) -> str:
    return f"firestore://{PROJECT}/genkit-sessions?emulator_host={address}"


def firestore_environment(address: str) -> dict[str, str | None]:
    """Keep Google's client away from real endpoints and the metadata service."""
    return {"FIRESTORE_EMULATOR_HOST": address, "NO_GCE_CHECK": "true"}


def cosmos_url(address: str) -> str:
    return f"cosmos://{address}/genkit/genkit-sessions?tls=false&key={COSMOS_KEY}"
