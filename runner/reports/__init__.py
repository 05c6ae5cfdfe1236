"""The HTML report. Python decides what is shown; the scripts in templates/report only draw it."""
