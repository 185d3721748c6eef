import json
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.api.problems import problem
from tests.harness import SECRET, Harness, on
from tests.servers import HOST, free_port
from tocsin.web.tokens import issue_token

pytestmark = on("embedded")

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def ask(app, token, method="GET", path="/alerts", body=None):
    return app.request(method, path, body, headers={"Authorization": f"Bearer {token}"})


def test_every_route_of_the_api_needs_a_token(app):
    rules = [r for r in app.client.application.url_map.iter_rules() if r.rule.startswith("/api/")]
    assert rules
    for rule in rules:
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            reply = app.client.open(rule.rule, method=method)
            assert problem(reply) == (401, "missing_token", None)
            assert reply.headers["WWW-Authenticate"] == "Bearer"


def test_tokens_that_are_not_ours_or_are_over(app):
    claims = jwt.decode(issue_token(SECRET, "ada"), options={"verify_signature": False})
    for token in [
        "nonsense",
        issue_token(SECRET + "x", "ada"),
        issue_token(SECRET, ""),
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, KEY, "RS256"),
        jwt.encode(claims | {"aud": "another service"}, SECRET),
        jwt.encode({name: claims[name] for name in claims.keys() - {"exp"}}, SECRET),
    ]:
        assert problem(ask(app, token)) == (401, "invalid_token", None)
    assert problem(ask(app, issue_token(SECRET, "ada", days=-1))) == (401, "token_expired", None)


@pytest.mark.parametrize(
    ("scopes", "status"), [([], 403), (["subscribe"], 403), (["ingest"], 200), (["admin"], 200)]
)
def test_sending_ticks_and_changing_symbols_need_ingest(app, scopes, status):
    for request in [("POST", "/ticks", []), ("POST", "/symbols", []), ("PUT", "/symbols/A", {})]:
        assert app.request(*request, scopes=scopes).status_code == status


def test_only_an_admin_acts_for_another_user(app):
    app.put_symbol()
    alert = app.alert("above", 250, user="zoë")
    as_her = {"user": "ops", "headers": {"Tocsin-User": "zoë".encode().decode("latin-1")}}
    assert app.call("GET", "/alerts", scopes=["admin"], **as_her)["items"] == [alert]
    assert app.call("GET", "/alerts", user="ops", scopes=["admin"])["items"] == []
    reply = app.request("GET", "/alerts", scopes=["ingest"], **as_her)
    assert problem(reply) == (403, "missing_scope", None)


@contextmanager
def serving_issuer(port):
    public = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
    documents = {
        "/.well-known/openid-configuration": {"jwks_uri": f"http://{HOST}:{port}/keys"},
        "/keys": {"keys": [public | {"kid": "one", "use": "sig", "alg": "RS256"}]},
    }

    class Issuer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(documents[self.path]).encode())

    with HTTPServer((HOST, port), Issuer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield
        finally:
            server.shutdown()


class TestIssuer:
    @pytest.fixture
    def port(self):
        return free_port()

    @pytest.fixture
    def app(self, settings, port):
        issuer = f"http://{HOST}:{port}"
        with Harness(replace(settings, oidc_issuer=issuer, oidc_audience="my-app")) as app:
            yield app

    @staticmethod
    def token(app, key=KEY, kid="one", **claims):
        usual = {"iss": app.settings.oidc_issuer, "sub": "ada", "aud": "my-app"}
        claims = {"exp": time.time() + 600} | usual | claims
        return jwt.encode({n: v for n, v in claims.items() if v}, key, "RS256", {"kid": kid})

    def test_its_tokens_work_beside_our_own(self, app, port):
        app.put_symbol()
        alert = app.alert("above", 250)
        with serving_issuer(port):
            for claims in [{}, {"aud": ["x", "my-app"]}, {"aud": None, "client_id": "my-app"}]:
                assert ask(app, self.token(app, **claims)).json["items"] == [alert]

    def test_key_issuer_and_audience_must_all_be_right(self, app, port):
        with serving_issuer(port):
            for fault in [
                {"key": OTHER_KEY},
                {"kid": "two"},
                {"iss": "https://issuer.example"},
                {"aud": "other-app", "client_id": "my-app"},
                {"aud": None},
                {"exp": None},
            ]:
                assert problem(ask(app, self.token(app, **fault))) == (401, "invalid_token", None)

    @pytest.mark.parametrize(
        ("scope", "status"),
        [
            ("openid tocsin/ingest", 200),
            ("tocsin/admin", 200),
            ("ingest admin", 403),
            ("aws.cognito.signin.user.admin", 403),
            ("not-tocsin/admin", 403),
        ],
    )
    def test_a_scope_counts_only_with_the_prefix(self, app, port, scope, status):
        with serving_issuer(port):
            reply = ask(app, self.token(app, scope=scope), "POST", "/ticks", [])
        assert reply.status_code == status

    def test_an_issuer_that_is_down_is_an_outage_and_not_a_bad_token(self, app, port):
        assert problem(ask(app, self.token(app))) == (503, "issuer_unavailable", None)
        with serving_issuer(port):
            assert ask(app, self.token(app)).status_code == 200
