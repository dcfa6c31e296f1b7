"""Chapter 13: from prototxt to operators."""

import numpy as np
import pytest
from google.protobuf import text_format

from minicaffe import caffe
from minicaffe.caffe.compile.fillers import fill
from minicaffe.caffe.compile.translate import choose_layers
from minicaffe.proto.caffe_pb2 import TEST, TRAIN, FillerParameter, NetParameter
from minicaffe.schema import Arguments
from spec_tests.course.chapters.expecting import expect, floats, numbers, raises, step


def one_layer(kind, settings, shape):
    """Make a net of an input "x" and one layer, "it", whose top is "y"."""
    text = f"""
        layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: {shape} }} }} }}
        layer {{ name: "it" type: "{kind}" bottom: "x" top: "y" {settings} }}"""
    return caffe.Net(text_format.Parse(text, NetParameter()), TEST)


def inner_product(settings, shape):
    return one_layer("InnerProduct", f"inner_product_param {{ {settings} }}", shape)


def shapes_of(net):
    return [blob.data.shape for blob in net.params.get("it", [])]


def is_chosen(rules, phase=TEST, state="", **given):
    net = text_format.Parse(f"state {{ {state} }} layer {{ name: 'it' {rules} }}", NetParameter())
    return [layer.name for layer in choose_layers(net, phase, **given)] == ["it"]


def fan_used(shape, norm):
    """Work back from the spread of an msra filler, which is √(2 / fan)."""
    filler = FillerParameter(type="msra", variance_norm=norm)
    return 2 / Arguments(fill("w", shape, filler), {}).get_float("std") ** 2


@pytest.mark.spec("CAFFE-6")
class TestLayerRelu:
    def test_a_plain_relu_becomes_the_relu_operator(self):
        net = one_layer("ReLU", "", shape=[3])
        expect([op.type for op in net.layer_dict["it"].emitted], ["Relu"])
        expect(net.forward(x=floats([-2, 0, 3]))["y"], [0, 0, 3])

    @pytest.mark.parametrize("slope", [0.25, -1])
    def test_a_slope_other_than_0_makes_it_leak(self, slope):
        net = one_layer("ReLU", f"relu_param {{ negative_slope: {slope} }}", shape=[3])
        expect(net.forward(x=floats([-2, 0, 3]))["y"], [-2 * slope, 0, 3])


@pytest.mark.spec("CAFFE-6")
class TestLayerInnerProduct:
    @step("the usual layer")
    def test_the_weights_take_their_size_from_the_bottom(self):
        expect(shapes_of(inner_product("num_output: 5", shape=[7, 2, 3, 4])), [(5, 24), (5,)])

    def test_each_parameter_has_its_own_filler(self):
        net = inner_product("num_output: 2 weight_filler {value: 2} bias_filler {value: 7}", [1, 3])
        expect(net.forward(x=floats([[1, 2, 3]]))["y"], [[19, 19]])

    def test_no_outputs_is_refused(self):
        with raises(caffe.LayerError, "num_output"):
            inner_product("", shape=[2, 3])

    @step("axis")
    @pytest.mark.parametrize("axis", [2, -1])
    def test_axis_goes_into_the_weights_shape_and_to_the_operator(self, axis):
        net = inner_product(f"num_output: 5 axis: {axis}", shape=[7, 2, 3])
        expect(shapes_of(net), [(5, 3), (5,)])
        expect(net.blobs["y"].data.shape, (7, 2, 5))

    @step("transposed weights")
    def test_the_weights_may_be_transposed(self, rng):
        net = inner_product("num_output: 4 transpose: true", shape=[2, 3])
        expect(shapes_of(net), [(3, 4), (4,)])
        x, w = numbers(rng, 2, 3), numbers(rng, 3, 4)
        net.params["it"][0].data[...] = w
        expect(net.forward(x=x)["y"], x @ w)

    @step("no bias")
    def test_without_a_bias_there_is_one_parameter(self):
        net = inner_product("num_output: 2 bias_term: false weight_filler { value: 2 }", [1, 3])
        expect(shapes_of(net), [(2, 3)])
        expect(net.forward(x=floats([[1, 2, 3]]))["y"], [[12, 12]])


@pytest.mark.spec("CAFFE-4")
class TestLayerFan:
    def test_the_fans_of_an_inner_product(self):
        expect(fan_used((500, 800), "FAN_IN"), 800.0)
        expect(fan_used((500, 800), "FAN_OUT"), 500.0)
        expect(fan_used((500, 800), "AVERAGE"), 650.0)
        expect(fan_used((500,), "FAN_IN"), 1.0)

    def test_the_fans_of_a_convolution(self):
        shape = (50, 20, 5, 3)  # 50 filters, each over 20 channels of 5×3 pixels
        found = [fan_used(shape, norm) for norm in ("FAN_IN", "FAN_OUT", "AVERAGE")]
        expect(np.array(found), [300, 750, 525])


@pytest.mark.spec("CAFFE-2")
class TestLayerPhases:
    @step("the phase")
    def test_layers_with_no_rules_are_all_chosen_in_order(self):
        net = text_format.Parse("layer { name: 'b' } layer { name: 'a' }", NetParameter())
        expect([layer.name for layer in choose_layers(net, TRAIN)], ["b", "a"])

    def test_include_and_exclude_by_phase(self):
        expect(is_chosen("include { phase: TRAIN }", TRAIN), True)
        expect(is_chosen("include { phase: TRAIN }", TEST), False)
        expect(is_chosen("exclude { phase: TRAIN }", TRAIN), False)
        expect(is_chosen("exclude { phase: TRAIN }", TEST), True)

    def test_one_rule_that_holds_is_enough(self):
        expect(is_chosen("include { phase: TRAIN } include { phase: TEST }", TEST), True)
        expect(is_chosen("exclude { phase: TRAIN } exclude { phase: TEST }", TEST), False)

    def test_both_kinds_of_rule_at_once_are_refused(self):
        with raises(caffe.LayerError):
            is_chosen("include { phase: TRAIN } exclude { phase: TEST }")

    @step("the level")
    def test_a_field_that_is_not_given_asks_nothing(self):
        expect(is_chosen("include { min_level: 1 }", TEST, level=5), True)
        expect(is_chosen("include { max_level: 1 }", TEST, level=-5), True)

    def test_levels_include_their_ends(self):
        rule = "include { min_level: 1 max_level: 2 }"
        expect([is_chosen(rule, level=level) for level in range(4)], [False, True, True, False])

    @step("the stages")
    def test_a_rule_can_both_require_and_forbid_stages(self):
        rule = "include { stage: 'a' stage: 'b' not_stage: 'c' not_stage: 'd' }"
        expect(is_chosen(rule, stages=["a", "b", "z"]), True)
        expect(is_chosen(rule, stages=["a"]), False)
        expect(is_chosen(rule, stages=["a", "b", "d"]), False)

    @step("the net's own state")
    def test_the_nets_own_state_adds_to_the_callers(self):
        expect(
            is_chosen("include { stage: 'a' stage: 'b' }", state="stage: 'a'", stages=["b"]), True
        )
        expect(is_chosen("include { min_level: 2 }", state="level: 2"), True)
        expect(is_chosen("include { min_level: 2 }", state="level: 2", level=1), False)
