"""A report as a FHIR R4 DiagnosticReport, which contains its findings and the model that made them."""

from typing import Any

from wardround.diagnosis import Finding
from wardround_clinic.clinic import instant
from wardround_clinic.reports.report import Report

Resource = dict[str, Any]
NOT_A_DEVICE = "Wardround is not a certified medical device."
_STATUS = {"waiting": "registered", "failed": "cancelled", "withdrawn": "entered-in-error"}


def diagnostic_report(report: Report) -> Resource:
    row, card = report.row, report.content.card
    status = _STATUS.get(row.state, "final" if report.verdict else "preliminary")
    about = {
        "subject": {"type": "Patient", "identifier": {"value": row.number}},
        "effectiveDateTime": instant(row.created),
    }
    resource: Resource = {
        "resourceType": "DiagnosticReport",
        "id": row.uuid,
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": f"urn:uuid:{row.uuid}"}],
        "status": status,
        "code": {"text": f"Analysis by the model {row.model}"},
        **about,
        "issued": instant(row.reviewed or row.created),
        "conclusion": conclusion(report),
    }
    if row.truth:
        resource["conclusionCode"] = [{"text": label} for label in row.truth]
    if card and report.findings:
        device = {
            "resourceType": "Device",
            "id": "model",
            "deviceName": [{"name": card.name, "type": "model-name"}],
            "version": [{"value": str(card.version)}],
            "note": [{"text": NOT_A_DEVICE}],
        }
        # A review is the report's conclusion. The model's own numbers never become final.
        shared = about | {"status": status if status == "entered-in-error" else "preliminary"}
        results = [_observation(report, index, finding) | shared for index, finding in enumerate(report.findings)]
        resource["contained"] = [device, *results]
        resource["result"] = [{"reference": f"#{result['id']}"} for result in results]
    return resource


def conclusion(report: Report) -> str:
    row, content = report.row, report.content
    if row.state == "withdrawn":
        return "The report was withdrawn as made in error."
    if content.diagnosis is None:
        return "The model has not answered."
    if report.suggested is None:
        text = f"The model abstained: {content.diagnosis.reason}."
    else:
        text = f"The model's answer: {row.summary}."
    if report.verdict:
        text += f" A clinician's review: {', '.join(row.truth) or 'no finding'}."
    else:
        text += " No clinician has reviewed it."
    if report.outside_ages:
        text += " The patient is outside the ages that the model is meant for."
    return text + (" The model was trained on synthetic data." if content.diagnosis.synthetic else "")


def _observation(report: Report, index: int, finding: Finding) -> Resource:
    code, display = ("POS", "Positive") if finding.positive else ("NEG", "Negative")
    system = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"
    parts = {"Threshold": finding.threshold}
    if report.content.multiplier != 1:
        parts["Risk adjusted for sun exposure"] = report.adjusted(finding)
    observation = {
        "resourceType": "Observation",
        "id": f"finding-{index + 1}",
        "code": {"text": f"Probability of {finding.label}"},
        "valueQuantity": _share(finding.probability),
        "interpretation": [{"coding": [{"system": system, "code": code, "display": display}]}],
        "device": {"reference": "#model"},
        "component": [{"code": {"text": name}, "valueQuantity": _share(value)} for name, value in parts.items()],
    }
    return observation | ({"bodySite": {"text": report.row.body_site}} if report.row.body_site else {})


def _share(value: float) -> Resource:
    return {"value": round(value, 6), "system": "http://unitsofmeasure.org", "code": "1"}
