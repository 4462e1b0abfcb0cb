import numpy as np
import pytest

from monitor.labels.weights import weigh_strata


def weigh(rows, labelled, labelled_weight=None, unsampled=()):
    """The strata of one decision in one group."""
    arrays = [np.array([[each]], float) for each in (rows, labelled, labelled_weight or labelled)]
    factors, unrepresented = weigh_strata(*arrays, unsampled)
    return factors[0, 0].tolist(), unrepresented[0, 0]


def test_labelled_rows_stand_for_their_stratum():
    assert weigh([1000, 100], [10, 50]) == ([100, 2], False)


def test_own_weights_are_scaled_to_add_up_to_the_stratum():
    assert weigh([1000], [10], labelled_weight=[800]) == ([1.25], False)


def test_the_others_stand_for_a_stratum_that_is_empty_by_chance():
    assert weigh([900, 100], [9, 0]) == (pytest.approx([1000 / 9, 1]), False)


@pytest.mark.parametrize("labelled", [[90, 0], [0, 0]])
def test_nothing_stands_for_a_stratum_that_gets_no_labels(labelled):
    _, unrepresented = weigh([900, 100], labelled)
    assert unrepresented


def test_labels_that_are_no_sample_must_cover_nearly_all_rows():
    assert weigh([100], [99], unsampled=[0]) == ([1], False)
    assert weigh([100], [90], unsampled=[0]) == ([1], True)
