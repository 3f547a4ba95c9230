"""Self-contained HTML reports. Whatever is put into one stays text."""

import base64

import jinja2

from kinodex.text import clock, printable, size


def render_page(package: str, **values: object) -> str:
    """From the package's `report.html`."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader(package, "."), autoescape=True)
    pages.filters |= {
        "clock": clock,
        "size": size,
        "printable": printable,
        "base64": lambda data: base64.b64encode(data).decode(),
    }
    return pages.get_template("report.html").render(**values)
