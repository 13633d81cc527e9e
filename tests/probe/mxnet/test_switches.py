import numpy as np
import pytest

from repro.environments.provide import environment_for
from repro.experiment.cell import Cell
from repro.frameworks.base import Situation
from repro.frameworks.mxnet import MXNet
from tests.support.probing import printed_json, report_of, run_cell

FLOAT64 = {"widen": "float64"}


def test_float64_keeps_the_random_draws_and_gains_digits(probe):
    script = """
        import mxnet as mx
        x = mx.nd.random.normal(shape=3)
        print([x.asnumpy().tolist(), ((x + 1e6) - 1e6).asnumpy().tolist()])
    """
    (drawn, lossy), (drawn_wide, kept) = printed_json(probe(script)), printed_json(probe(script, FLOAT64))
    assert drawn == drawn_wide
    assert np.abs(np.subtract(kept, drawn)).max() < 1e-9 < 1e-3 < np.abs(np.subtract(lossy, drawn)).max()


def test_float64_inputs_keep_what_float32_cannot_hold(probe):
    script = "import mxnet as mx\nprint(float(mx.nd.array([16777217]).sum().asscalar()))"
    assert printed_json(probe(script, FLOAT64)) == 16777216
    assert printed_json(probe(script, FLOAT64 | {"widen_inputs": True})) == 16777217


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("options", [FLOAT64, FLOAT64 | {"widen_inputs": True}, {"eager": True}])
def test_training_under_a_switch_still_moves_weights_and_running_statistics(probe, options, hybridize):
    script = f"""
        import mxnet as mx
        net = mx.gluon.nn.HybridSequential()
        net.add(mx.gluon.nn.Dense(3), mx.gluon.nn.BatchNorm(momentum=0.5), mx.gluon.nn.Dense(1))
        net.initialize()
        net.hybridize({hybridize})
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", dict(momentum=0.9))
        x = mx.nd.random.uniform(shape=(8, 4))
        for _ in range(3):
            with mx.autograd.record():
                y = net(x)
            y.backward(mx.nd.arange(8).reshape((8, 1)))
            trainer.step(8)
        print(net[1].running_mean.data().asnumpy().tolist() + net[2].weight.data().asnumpy().ravel().tolist())
    """
    np.testing.assert_allclose(printed_json(probe(script, options)), printed_json(probe(script)), rtol=1e-3)


def test_an_eager_graph_infers_the_shape_of_an_initial_state(probe):
    script = """
        import mxnet as mx
        outputs, _ = mx.rnn.LSTMCell(3).unroll(2, mx.sym.var("data"), merge_outputs=True)
        executor = outputs.simple_bind(mx.cpu(), data=(2, 2, 4))
        for array in executor.arg_arrays:
            array[:] = 0.1
        print(executor.forward()[0].asnumpy().ravel().tolist())
    """
    eager = probe(script, {"eager": True})
    assert eager.trace.acted == {"eager": {"graph": 1}}
    np.testing.assert_allclose(printed_json(eager), printed_json(probe(script)), rtol=1e-6)


@pytest.mark.parametrize(("fill", "wanted"), [("zero", 0.0), ("large", 51015.27734375)])
def test_poison_reaches_memory_that_nothing_wrote(probe, fill, wanted):
    script = "import mxnet as mx\nprint(sorted(set(mx.nd.empty(5000).asnumpy().tolist())))"
    assert printed_json(probe(script, {"poison": fill})) == [wanted]


def switches_for(runner, report):
    trace = run_cell(runner, report, Cell()).trace
    return {each.label: each for each in MXNet().switches(Situation(report, environment_for(report), trace))}


@pytest.mark.parametrize(
    "label",
    [
        "MKLDNN off",
        "MKLDNN's RNN off",
        "MKLDNN held to SSE4.1",
        "NaiveEngine",
        "four threads",
        "safe accumulation",
        "subgraph fusion off",
    ],
)
def test_each_variable_changes_the_state_that_proves_it(runner, label):
    script = """
        import mxnet as mx
        one = mx.nd.ones((1, 1, 1))
        mx.nd.RNN(one, mx.nd.ones(4), one, state_size=1, num_layers=1, mode="rnn_tanh")
        (mx.sym.var("x") + 1).bind(mx.cpu(), {"x": mx.nd.ones(1, dtype="float16")}).forward()
    """
    report = report_of(script, variables={"OMP_NUM_THREADS": "2"})
    switch = switches_for(runner, report)[label]
    before, after = (
        run_cell(runner, report, Cell(switches=on, measure=switch.measures)).trace.state[switch.measures]
        for on in ((), (switch,))
    )
    assert before != after


def test_a_cell_overrides_a_variable_that_the_script_sets(runner):
    script = """
        import json, os
        os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"
        print(json.dumps(os.environ["MXNET_ENGINE_TYPE"]))
    """
    report = report_of(script, variables={"MXNET_ENGINE_TYPE": "NaiveEngine"})
    threaded = switches_for(runner, report)["threaded engine"]
    assert printed_json(run_cell(runner, report, Cell(switches=(threaded,)))) == "ThreadedEnginePerDevice"


def test_a_fork_keeps_its_openmp_threads(probe):
    script = """
        import os, mxnet as mx
        before = len(os.listdir("/proc/self/task"))
        mx.nd.ones((2000, 1000)).sum(axis=1).wait_to_read()
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert printed_json(probe(script, variables={"OMP_NUM_THREADS": "6"})) >= 5


def test_an_operator_with_no_output_still_acts_under_a_switch(probe):
    script = """
        import json, mxnet as mx
        x = mx.nd.ones(2)
        mx.nd.reset_arrays(x, num_arrays=1)
        print(json.dumps(x.asnumpy().tolist()))
    """
    assert printed_json(probe(script, {"widen": "float64"}, audit="values")) == [0, 0]


@pytest.mark.parametrize("options", [{"eager": True}, {"widen": "float64"}])
def test_an_eager_graph_fills_the_outputs_that_were_bound(probe, options):
    script = """
        import json, mxnet as mx
        executor = (mx.sym.var("x") * 3).bind(mx.cpu(), {"x": mx.nd.ones(1)})
        (held,) = executor.outputs
        executor.forward()
        print(json.dumps(held.asnumpy().tolist()))
    """
    assert printed_json(probe(script, options)) == [3]


def test_wide_inputs_reach_the_arrays_that_an_executor_makes(probe):
    script = """
        import json, mxnet as mx, numpy as np
        executor = mx.sym.identity(mx.sym.var("x")).simple_bind(mx.cpu(), x=(1,))
        executor.arg_dict["x"][:] = np.array([0.1])
        print(json.dumps(executor.forward()[0].asnumpy().tolist()))
    """
    assert printed_json(probe(script, {"widen": "float64", "widen_inputs": True})) == [0.1]
