from prometheus_client.parser import text_string_to_metric_families


def metrics(app):
    """By name, with the labels' values after it."""
    reply = app.client.get("/metrics")
    assert reply.status_code == 200
    samples = (s for family in text_string_to_metric_families(reply.text) for s in family.samples)
    return {
        " ".join([s.name.removeprefix("tocsin_"), *s.labels.values()]): s.value for s in samples
    }
