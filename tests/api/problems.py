def problem(reply):
    """The status, code and field of a reply, which must be a whole problem document."""
    document = reply.json
    assert reply.content_type == "application/problem+json"
    assert document["status"] == reply.status_code
    assert all(document[member] for member in ("type", "title", "detail"))
    return reply.status_code, document["code"], document.get("field")
