"""Edits of a script's text. Nothing here runs one."""

import ast
import textwrap

from repro.experiment.cell import Cell, Role, Switch
from repro.followup.check.assertions import tolerance
from repro.followup.check.regression import as_test, tidied
from repro.followup.reduce import classes, expressions, statements
from repro.followup.reduce.reducer import edited
from repro.followup.script import Script
from repro.followup.sites import relocated
from repro.followup.wrapping import WIDTH, wrapped


def script(text):
    source = textwrap.dedent(text).lstrip()
    return Script(source, next(at for at, line in enumerate(source.splitlines(), 1) if "assert" in line))


def test_a_slice_drops_what_shares_no_value_and_keeps_seeds_and_settings():
    before = script("""
        import json
        import numpy as np
        np.random.seed(1)
        np.seterr(all='ignore')
        log = {}
        x = np.ones(3)
        log['n'] = json.dumps(1)
        assert x.sum() == 4
    """)
    after = edited(before, statements.slices, 0)
    assert after == script("""
        import numpy as np
        np.random.seed(1)
        np.seterr(all='ignore')
        x = np.ones(3)
        assert x.sum() == 4
    """)


def test_an_edit_that_takes_the_check_with_it_is_no_candidate():
    assert edited(script("x = f()\nassert x"), statements.chunks(1), 0) is None


def test_equal_sizes_shrink_together_and_the_check_and_the_axis_stay():
    before = script("a = ones((64, 3))\nb = ones(64).sum(axis=64)\nassert b @ a == 64")
    assert edited(before, expressions.sizes, 0) == script(
        "a = ones((2, 3))\nb = ones(2).sum(axis=64)\nassert b @ a == 64\n"
    )


def test_a_model_that_is_built_once_is_taken_apart():
    before = script("""
        import mxnet as mx
        class Net(mx.gluon.HybridBlock):
            def __init__(self, units):
                super(Net, self).__init__()
                with self.name_scope():
                    self.dense = mx.gluon.nn.Dense(units)
            def hybrid_forward(self, F, x):
                return F.relu(self.dense(x))
        net = Net(3)
        net.initialize()
        assert net(net.dense.bias.data())
    """)
    assert edited(edited(before, classes.models, 0), statements.single_calls, 0) == script("""
        import mxnet as mx
        units = 3
        dense = mx.gluon.nn.Dense(units)
        dense.initialize()
        x = dense.bias.data()
        assert mx.nd.relu(dense(x))
    """)


def test_imports_come_once_and_first_but_stay_behind_their_variables():
    before = script("""
        import os
        os.environ['A'] = '1'
        import numpy as np
        x = np.ones(1)
        import numpy as np
        import mxnet
        import mxnet as mx
        assert mxnet.f(x)
    """)
    assert tidied(before) == script("""
        import os
        os.environ['A'] = '1'
        import numpy as np
        import mxnet as mx
        x = np.ones(1)
        assert mx.f(x)
    """)


def test_a_script_becomes_one_function_and_a_printed_call_keeps_its_effect():
    before = script("""
        import mxnet as mx
        if __name__ == '__main__':
            print('warm', mx.warm_up())
            assert mx.f()
    """)
    assert as_test(tidied(before, keep_calls=True), "test_f") == script("""
        import mxnet as mx

        def test_f():
            mx.warm_up()
            assert mx.f()
    """)


def test_long_lines_are_broken_and_the_program_stays_the_same():
    source = f"def f():\n    graph = make('name', {[f'node {at}' for at in range(40)]}, opset=17)\n"
    assert max(map(len, wrapped(source).splitlines())) <= WIDTH
    assert ast.dump(ast.parse(wrapped(source))) == ast.dump(ast.parse(source))


def test_a_setting_for_one_line_follows_its_statement():
    switch = Switch(label="TF32", role=Role.TF32).narrowed("line 3 only", line=3)
    cell = relocated(Cell(switches=(switch,)), "n = 1\nb = f(x[:1])\na = f(x)", "b = f(x[:1])\na = f(x, 2)")
    assert (cell.label, cell.switches[0].options) == ("TF32, line 2 only", {"line": 2})


def test_a_tolerance_lies_well_between_right_and_wrong_or_there_is_none():
    assert 1e-7 * 4 <= tolerance(1e-5, wrong=0.5, right=1e-7) <= 1e-4
    assert 4e-4 <= tolerance(1e-5, wrong=0.5, right=1e-4) <= 0.5 / 4
    assert tolerance(1e-5, wrong=3e-4, right=1e-4) is None
