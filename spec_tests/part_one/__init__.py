"""The core of the specification: what the framework of the course's first part must do.

The tests use the public names alone, so they hold for a learner's mycaffe.py, for minicaffe and for
real Caffe2. They are in Python 3.8 syntax. The course calls them without pytest, in
the order in which they are written, so they have no parameters but these fixtures:

    fw         the framework, with all its names side by side: fw.FeedBlob, fw.Net
    answer     the stage's own file, such as lenet.py
    tmp_path   an empty folder

A learner reads a test's name and its report when it fails. So each test says what it is `trying`,
compares through `expecting`, and checks only what the stage's text states.
"""
