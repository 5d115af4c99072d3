"""Shetty's tables 1 to 5, which all have the same columns, from our own results."""

from collections.abc import Mapping

from editcore.comparison import Result, Table, require_alike
from objrm.evaluate.summary import formatted


def removal_table(results: Mapping[str, Result]) -> Table:
    """A row for each result, under its name."""
    protocols = [result | {"judge": result["judge"]["map"]} for result in results.values()]
    require_alike(protocols, ("split", "photos", "trials", "judge", "distance"))
    first = protocols[0]
    columns = {
        "success": ("Success %", 100, 1),
        "person_success": ("Person", 100, 1),
        "false_removal": ("False removal %", 100, 1),
        first["distance"]: ("LPIPS" if first["distance"] == "lpips" else "Perceptual", 1, 3),
        "psnr": ("PSNR", 1, 2),
        "ssim": ("SSIM", 1, 3),
        "miou": ("mIoU", 1, 3),
        "masked_area": ("Area %", 100, 1),
    }
    records: list[Result] = [
        {"row": name}
        | {key: result.get(key) for key in columns}
        | {"person_success": result["classes"].get("person", {}).get("success")}
        for name, result in results.items()
    ]
    rows = [
        [record["row"], *(formatted(record[key], *form[1:]) for key, form in columns.items())] for record in records
    ]
    caption = (
        f"{first['trials']} removals from {first['photos']} {first['split']} photos. "
        f"Doing nothing succeeds in {100 * first['floor']:.1f} %."
    )
    return Table("removal", caption, ["Run", *(title for title, *_ in columns.values())], rows, records)
