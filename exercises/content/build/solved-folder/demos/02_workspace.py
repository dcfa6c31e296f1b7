"""Keep three pictures under one name, each in a workspace of its own."""

import clothes
import mycaffe

images, _ = clothes.load("test")
rooms = ["hall", "bedroom", "laundry"]
for number, room in enumerate(rooms):
    mycaffe.SwitchWorkspace(room, True)
    mycaffe.FeedBlob("picture", images[number, 0])

images[:] = 0  # This wipes our own arrays. The blobs are copies, so they survive.

pictures = []
for room in rooms:
    mycaffe.SwitchWorkspace(room)
    pictures.append(mycaffe.FetchBlob("picture"))
clothes.show(pictures, [f'"picture" in {room}' for room in rooms])
