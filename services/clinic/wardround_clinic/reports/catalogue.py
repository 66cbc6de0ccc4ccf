"""The models that inference serves. The list is kept, so that reports can be made while inference is away."""

import structlog
from sqlalchemy import Connection, select, update

from wardround.errors import WardroundError
from wardround_clinic.clinic import Clinic
from wardround_clinic.reports.report import Card
from wardround_clinic.tables import models

log = structlog.get_logger()


def known_models(db: Connection, served: bool = True) -> dict[str, Card]:
    query = select(models).where(models.c.served) if served else select(models)
    return {row.name: Card.model_validate_json(row.card) for row in db.execute(query.order_by(models.c.name))}


def refresh_models(clinic: Clinic) -> None:
    try:
        with clinic.inference(deadline=3) as client:
            cards = {model.name: Card.model_validate(model.model_dump()) for model in client.models()}
    except WardroundError as error:
        if not clinic.inference_fault:
            log.warning("inference is not available", cause=str(error))
        clinic.inference_fault = str(error)
        return
    clinic.inference_fault = None
    with clinic.reading() as db:
        unchanged = cards == known_models(db)
    if not unchanged:
        with clinic.writing() as db:
            db.execute(update(models).values(served=False))
            for name, card in cards.items():
                values = {"name": name, "card": card.model_dump_json(), "served": True}
                db.execute(
                    clinic.insert(models).values(values).on_conflict_do_update(index_elements=["name"], set_=values)
                )
