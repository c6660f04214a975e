"""Users' files, in and out. Each module imports only those above it.

extra       the optional libraries
streams     bytes to lines: compression, encodings, limits
cells       what a cell, or a column of them, looks like
table       rows, and the table that every format gives
header      whether rows of cells have a header
delimited, lines, json_rows, parquet, workbook
            a format each: they yield rows, and choose no column
opening     which format a file is in
columns     which columns hold the text and the labels
label_cells the label in a cell, or the several in one cell or many
trees       the files in folders and archives
layout      what those files are: classes, halves, or no data
labelled    those files to labelled texts
halves      labelled texts to a training and a test half, for step 70
writers     rows, with answers added, to a file of any format
labelling   tables to tables with answers added, for step 74
stdin       texts as they arrive, for step 74
download    the two movie-review corpora
"""
