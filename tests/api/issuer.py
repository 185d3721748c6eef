"""An OIDC issuer on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.servers import HOST

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


class Issuer(HTTPServer):
    def __init__(self, port):
        super().__init__((HOST, port), _Handler)
        self.url = f"http://{HOST}:{self.server_port}"
        self.asked = []
        self.documents = {"/.well-known/openid-configuration": {"jwks_uri": f"{self.url}/keys"}}
        self.publish(one=KEY)

    def publish(self, **keys):
        self.documents["/keys"] = {
            "keys": [
                jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
                | {"kid": kid, "use": "sig", "alg": "RS256"}
                for kid, key in keys.items()
            ]
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.documents[self.path]).encode())


@contextmanager
def serving_issuer(port=0):
    with Issuer(port) as issuer:
        threading.Thread(target=issuer.serve_forever, args=[0.01]).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()
