"""Three nets that know nothing of each other, and meet at the blob "w"."""

from minicaffe import core, workspace

init = core.Net("init")
init.ConstantFill([], "w", shape=[2], value=1.0)

double = core.Net("double")
double.Scale("w", "w", scale=2.0)

report = core.Net("report")
report.AveragedLoss("w", "mean")

workspace.RunNetOnce(init)
workspace.CreateNet(double)
workspace.RunNet(double, 10)
workspace.RunNetOnce(report)
print("mean:", workspace.FetchBlob("mean"))
print("blobs:", workspace.Blobs(), " nets kept:", workspace.Nets())
