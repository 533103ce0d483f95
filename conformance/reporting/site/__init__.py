"""The site: one HTML file that needs no server and no network."""

from conformance.reporting.site.data import results_path
from conformance.reporting.site.page import render_site

__all__ = ["render_site", "results_path"]
