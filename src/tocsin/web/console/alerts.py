"""One price alert: editing, pausing and deleting it. And the list of all fires."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from tocsin.errors import Invalid, OverLimit
from tocsin.forms import parse_id
from tocsin.prices.lifecycle import Fields
from tocsin.prices.records import Alert
from tocsin.prices.schemas import AlertEditSchema
from tocsin.web.console import alert_form, formats
from tocsin.web.console.channels import own_channels
from tocsin.web.console.filled import Filled, reworded
from tocsin.web.console.guard import page_blueprint, see
from tocsin.web.context import services, user_id, wanted_page

blueprint = page_blueprint("alerts")


@blueprint.route("/alerts/<alert_id>", methods=["GET", "POST"])
def page(alert_id: str) -> ResponseReturnValue:
    alerts = services().alerts
    alert = alerts.get(user_id(), parse_id(alert_id))
    form = Filled.posted_or(alert_form.values_of(alert))
    if request.method == "POST":
        with form.checked(alert_form.INPUTS):
            fields = AlertEditSchema().load(alert_form.changes(form, alert))
            flash(f"Your alert is saved. {_edit(alert, fields)}".strip())
            return see(".page", alert_id=alert.alert_id)
    return render_template(
        "console/alert.html",
        alert=alert,
        fires=alerts.fires(user_id(), alert.alert_id, wanted_page(20)),
        form=form,
        channels=own_channels(),
    ), form.status


@blueprint.post("/alerts/<alert_id>/status")
def set_status(alert_id: str) -> ResponseReturnValue:
    fields = AlertEditSchema().load({"status": request.form.get("status")})
    alert = services().alerts.get(user_id(), parse_id(alert_id))
    try:
        if news := _edit(alert, fields):
            flash(news)
    except (Invalid, OverLimit) as error:
        flash(f"It can't start again. {reworded(error)}", "bad")
        return see(".page", alert_id=alert.alert_id)
    match request.form.get("back"):
        case "symbol":
            return see("console.symbols.page", symbol=alert.symbol.symbol)
        case "alert":
            return see(".page", alert_id=alert.alert_id)
        case _:
            return see("console.home.page", cursor=request.form.get("cursor") or None)


@blueprint.post("/alerts/<alert_id>/delete")
def delete(alert_id: str) -> ResponseReturnValue:
    services().alerts.delete(user_id(), parse_id(alert_id))
    flash("The alert is deleted. Its fires are kept.")
    return see("console.home.page")


@blueprint.get("/fires")
def fires() -> str:
    found = services().alerts.fires(user_id(), None, wanted_page())
    return render_template("console/fires.html", fires=found)


def _edit(before: Alert, fields: Fields) -> str:
    """Returns a word of warning if a percentage has moved the target."""
    after = services().alerts.edit(user_id(), before.alert_id, fields)
    target = after.rule.target_price
    if after.change_pct is None or target is None or target == before.rule.target_price:
        return ""
    price = formats.money(target, after.symbol.settings.currency)
    return f"The target is now {price}, which is {formats.change(after)} from the latest price."
