"""What people read: tables, plots, summaries and the audit page."""
