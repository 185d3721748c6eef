"""Prints the OpenAPI document. `make openapi` keeps the copy beside this file current."""

import json

from tocsin.web.app import openapi_document

if __name__ == "__main__":
    print(json.dumps(openapi_document(), indent=2, sort_keys=True))
