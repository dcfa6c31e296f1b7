"""Give a net to a pass, run what comes back, and count what that costs."""

import numpy as np

from spec_tests.modern.formulas import evaluate, normal, step
from spec_tests.modern.memory import counting, expect_at_most
from spec_tests.part_one.driving import describe, expect_blobs, feed, listing, make_net
from spec_tests.part_one.expecting import expect, trying

MOST_SHOWN = 24


def ops_of(net):
    return list(net.Proto().op)


def outside(net):
    ops = ops_of(net)
    return {x for op in ops for x in op.input} - {y for op in ops for y in op.output}


def returned(net):
    """A note that lists what a pass returned."""
    ops = ops_of(net)
    more = f"\nand {len(ops) - MOST_SHOWN} more" * (len(ops) > MOST_SHOWN)
    return f"Your pass returned:\n{describe(ops[:MOST_SHOWN]) or 'an empty net'}{more}"


def rewrite(compiler, name, net, outputs, *more):
    """Apply a pass, which must leave its own arguments as they were."""
    before, wanted = describe(ops_of(net)), list(outputs)
    result = getattr(compiler, name)(net, wanted, *more)
    expect(hasattr(result, "Proto"), "a Net", repr(result), blame=name)
    after, unchanged = describe(ops_of(net)), "the net that it was given to stay as it was"
    expect(after == before, unchanged, after, "Make new operators, in a new net.", name)
    expect(wanted == list(outputs), f"outputs to stay {list(outputs)}", str(wanted), blame=name)
    return result


def check_results(fw, net, inputs, expected, blame, note=""):
    """Run a net twice, from a workspace that has only its inputs. It must leave those alone."""
    notes = f"{note}\n{returned(net)}".strip()
    fw.ResetWorkspace()
    feed(fw, inputs)
    for _ in range(2):
        for op in ops_of(net):
            missing = [str(x) for x in op.input if not fw.HasBlob(x)]
            got = f"{describe([op])} reads {missing}, which is not there"
            expect(not missing, "a net that can run", got, notes, blame)
            fw.RunOperatorOnce(op)
        gone = [name for name in [*expected, *inputs] if not fw.HasBlob(name)]
        expect(not gone, "the outputs and the inputs to be there", f"no {gone}", notes, blame)
        expect_blobs(fw, {**expected, **inputs}, notes, blame)


def check_pass(fw, compiler, name, steps, inputs, outputs=("y",), most=None, note="", then=None):
    """Check a pass's results, that it leaves at most `most` operators, and `then(result)`."""
    with trying(f"{listing(steps)}\n{name}(net, {list(outputs)})", inputs, note):
        fw.ResetWorkspace()
        feed(fw, {x: value + 1 for x, value in inputs.items()})  # a pass must not rely on these
        result = rewrite(compiler, name, make_net(fw, steps), outputs)
        values = evaluate(steps, inputs)
        check_results(fw, result, inputs, {y: values[y] for y in outputs}, name, note)
        if most is not None:
            notes = f"{note}\n{returned(result)}".strip()
            expect_at_most(len(ops_of(result)), most, "operators", notes, name)
        if then:
            then(result)


def peak_bytes(fw, net, inputs):
    """Run a net one operator at a time, and return the most that its blobs held together."""
    fw.ResetWorkspace()
    feed(fw, inputs)
    sizes, peak = {name: x.nbytes for name, x in inputs.items()}, 0
    for op in ops_of(net):
        fw.RunOperatorOnce(op)
        sizes.update({y: np.asarray(fw.FetchBlob(y)).nbytes for y in op.output if fw.HasBlob(y)})
        peak = max(peak, sum(sizes.get(name, 0) for name in fw.Blobs()))
    return peak


def tangled(seed, size, sources=("x", "z"), types=("Add", "Sub", "Mul", "Tanh", "Scale")):
    """Return random steps, with branches, repeats and dead ends, and some outputs to ask for."""
    random, names, steps = np.random.default_rng(seed), list(sources), []
    for output in [*(f"h{i}" for i in range(size - 1)), "y"]:
        op_type = str(random.choice(types))
        count = 2 if op_type in ("Add", "Sub", "Mul") else 1
        reads = " ".join(random.choice(names[-4:] + names[:1], count))
        extra = {"Scale": {"scale": float(random.choice([0.5, -0.5]))}, "Softmax": {"axis": 1}}
        new = step(op_type, reads, output, **extra.get(op_type, {}))
        is_repeat = steps and random.random() < 0.2
        steps.append(steps[-1]._replace(outputs=[output]) if is_repeat else new)
        names.append(output)
    return steps, [str(random.choice(names[len(sources) : -1])), "y"]


def tower(fw, compiler, layers, rows):
    """Return a deep net with shortcuts and its backward pass, its inputs, and what it computes."""
    steps = [step("Scale", "x", "h0", scale=0.5)]
    inputs = {"labels": np.arange(rows, dtype=np.int32) % 4, **normal(x=(rows, 4))}
    for n in range(layers):
        steps += [
            step("FC", f"h{n} w{n} b{n}", f"a{n}"),
            step("Tanh", f"a{n}", f"t{n}"),
            step("Mul", f"t{n} t{n}", f"m{n}"),
            step("Sum", f"h{n} m{n}", f"h{n + 1}"),
        ]
        made = normal(n, **{f"w{n}": (4, 4), f"b{n}": (4,)})
        inputs.update({name: x / 8 for name, x in made.items()})
    net = make_net(fw, [*steps, step("SoftmaxWithLoss", f"h{layers} labels", "p loss")])
    gradient_of = net.AddGradientOperators(["loss"])
    outputs = ["loss", *(str(gradient_of[name]) for name in inputs if name[0] in "wb")]
    fw.ResetWorkspace()
    feed(fw, inputs)
    fw.RunNetOnce(net)
    expected = {name: fw.FetchBlob(name) for name in outputs}
    return compiler.single_assignment(net, outputs), inputs, expected


def small_gpt(fw, mytorch, compiler):
    """Trace a GPT's loss. Return the graph, and all that its net reads from outside."""
    model = mytorch.GPT(7, 6, 8, 2, 2)
    text = np.random.default_rng(0).integers(0, 7, (3, 6))
    tokens, labels = text[:, :-1], text[:, 1:].ravel()

    def loss(tokens, labels):
        return mytorch.cross_entropy(model(tokens).reshape(-1, 7), labels)

    with counting() as collect:
        graph = compiler.trace(loss, mytorch.tensor(tokens), mytorch.tensor(labels))
        collect()  # a tensor that went later would delete a blob of the running net
    feed(fw, dict(zip(graph.inputs, (tokens, labels), strict=True)))
    return graph, {name: fw.FetchBlob(name) for name in sorted(outside(graph.net))}


def check_on_gpt(fw, mytorch, compiler, name, *more):
    """Check that a pass changes neither the loss nor the gradients of the learner's own GPT."""
    with trying(f"Your GPT's loss, traced, with its backward pass, and then {name}"):
        graph, inputs = small_gpt(fw, mytorch, compiler)
        gradient_of = graph.net.AddGradientOperators(graph.outputs)
        outputs = [*graph.outputs, *(gradient_of[x] for x in inputs if x in gradient_of)]
        fw.RunNetOnce(graph.net)
        expected = {y: fw.FetchBlob(y) for y in outputs}
        net = compiler.single_assignment(graph.net, outputs)
        extra = [graph.outputs[0] if one == "loss" else one for one in more]
        check_results(fw, rewrite(compiler, name, net, outputs, *extra), inputs, expected, name)
