"""From the bytes of Caffe's files to messages and arrays, and back. Nothing here knows a net."""
