"""Caffe's nets, solvers and files."""
