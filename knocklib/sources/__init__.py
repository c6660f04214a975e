"""Readers of users' files.

streams      bytes to lines: stdin, gzip, encodings
delimited    lines to records, at a separator
json_rows    lines to records, from JSON
columns      what a column looks like; the header; which columns hold the text and the label
tables       which format a file is in, and its rows
trees        the files in folders and archives
layout       what those files are: classes, halves, or no data
examples     sources to labelled texts, for step 70
label_table  a table with predictions added, for step 74
"""
