"""Reports that rank regraded results: as tables, a spreadsheet and a page."""
