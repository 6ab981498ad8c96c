"""Charts, and the live page and the reports that show them. Importing any of it needs the `plot` extra.

A chart is two functions. One turns data into layers, which are named tables of finite numbers and text. The
other draws layers as a Bokeh figure. A report draws its layers once. The live page draws empty ones, and the
browser then asks for new layers a few times a second.
"""
