"""The job as each library's best user would write it. Each script takes: CSV, OUT, numeric columns, text columns.

Numbers are filled with 0 and scaled to 0-1. Text gets ids by falling count, with ties by descending bytes, and a
missing value gets the id after the last.
"""
