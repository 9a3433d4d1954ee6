import numpy as np
import pytest

from npivo.data.formula import Formula, parse_formula, with_linear
from npivo.errors import NpivoError

TERMS = [
    *("a", "x_hat", "C", "linear", "weights", "âge", "log.wage", "np.log(a + 1)", "C(g)"),
    *("`a + b`", "`[x ~ z]`", "`a | b`", "`it's`", "I(a - b**2)", "I((a > 0) | ~b)", "Q('p) ~ [')"),
    *("bs(a, knots=[1, 2])", "nonlinear(a)", "table[0]"),
    *("np.log (a)", "np.log(a).clip(0)", "`a b`.fillna(0)", "I(a/b % 2)", "`a\\`", "`.`", "`0`"),
]


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_give_back_their_terms(seed):
    rng = np.random.default_rng(seed)
    terms = rng.permutation(TERMS).tolist()
    sizes = [1, *rng.integers(1, 4, 2), *rng.integers(0, 4, 2)]
    y, x, z, o, linear = ([terms.pop() for _ in range(size)] for size in sizes)

    def space():
        return rng.choice(["", " ", "\n  "])

    def join(pieces):
        return "+".join(space() + piece + space() for piece in pieces)

    pieces = list(o)
    for extra in f"[{join(x)}~{join(z)}]", *([f"linear({join(linear)})"] if linear else []), "1":
        pieces.insert(rng.integers(len(pieces) + 1), extra)
    roles = (tuple((term,) for term in role) for role in (x, z, o, linear))
    assert parse_formula(f"{join(y)}~{join(pieces)}") == Formula((y[0],), *roles)


def test_damaged_formulas_fail_only_with_npivo_errors(frame, dataset_of):
    rng = np.random.default_rng(0)
    formula, refused = "y ~ np.log(p) + `o` + linear(C(g) + b:k) + [x ~ z]", 0
    for _ in range(400):
        letters = list(formula)
        for place in rng.integers(len(letters), size=rng.integers(1, 3)):
            letters[place] = rng.choice(["", *"~+-*:|()[]{}`'.,=0 x\\#$"])
        try:
            dataset_of("".join(letters), frame)
        except NpivoError:
            refused += 1
    assert 200 < refused < 400


def test_operators_expand():
    parsed = parse_formula("y ~ {a + 1} + linear(a * (b + C(g))) + [x ~ z + z:`c d`]")
    assert parsed.covariates == (("I(a + 1)",),)
    assert parsed.linear == (("a",), ("b",), ("C(g)",), ("a", "b"), ("a", "C(g)"))
    assert parsed.instruments == (("z",), ("z", "`c d`"))


def test_code_is_respaced_only_in_a_product():
    """Terms are known by these names, in results and in saved fits."""
    parsed = parse_formula('y ~ I(a/b) + linear(I(a/b):C(g,"b") + {a+1}:t) + [x ~ z]')
    assert parsed.covariates == (("I(a/b)",),)
    assert parsed.linear == (("I(a / b)", "C(g, 'b')"), ("a + 1", "t"))


@pytest.mark.parametrize("factor", ["C(g, reference='(0, 5]')", "`a\\`", "`.`", "`2`", "`50%`"])
def test_what_is_quoted_in_a_product_is_not_syntax(factor):
    assert parse_formula(f"y ~ linear({factor}:t) + [x ~ z]").linear == ((factor, "t"),)


def test_a_sum_may_be_longer_than_the_recursion_limit():
    names = [f"a{place}" for place in range(1500)]
    parsed = parse_formula(f"y ~ {' + '.join(names)} + [x ~ z]")
    assert parsed.covariates == tuple((name,) for name in names)


def test_moving_covariates_leaves_the_outcome_and_the_bracket_as_written():
    moved = with_linear("{y/2} ~ a + [x ~ z*`]`] + C(g) + linear(b)", ["g"])
    assert moved == "{y/2} ~ a + linear(C(g) + b) + [x ~ z*`]`]"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ o | x | z", r"y ~ o \+ \[x ~ z\]"),
        ("y ~ x + o | z + o", r"y ~ o \+ \[x ~ z\]"),
        ("y ~ x + o", "needs one bracket"),
        ("y ~ [x ~ z] + [v ~ w]", "needs one bracket"),
        ("y ~ [x ~ ]", "needs one bracket"),
        ("y ~ [x ~ z", "lacks a closing"),
        ("y + v ~ [x ~ z]", "one outcome"),
        ("y ~ o^2 + [x ~ z]", r"I\(o\*\*2\)"),
        ("y ~ 0 + [x ~ z]", "always has a constant"),
        ("y ~ [x ~ z] - 1", "always has a constant"),
        ("y ~ [x ~ linear(z)]", "a term of its own"),
        ("y ~ o + + [x ~ z]", "term is missing"),
        ("y ~ a:() + [x ~ z]", "term is missing"),
        ("y ~ linear() + [x ~ z]", "is empty"),
        ("~ [x ~ z]", "needs one '~'"),
        ("y ~ [x = z]", "needs one bracket"),
        ("y ~ ([a)] + [x ~ z]", r"The \) at position 8 .* has no match"),
        ("y ~ `a + [x ~ z]", "The ` at position 5 .* has no match"),
        ("y ~ o + (a + b)/2*c + [x ~ z]", r"I\(\(a \+ b\)/2\*c\)"),
        ("y ~ linear(a:(b - c)) + [x ~ z]", r"I\(b - c\)"),
        ("y ~ [x ~ z > 0]", r"I\(z > 0\)"),
        ("y ~ a*(1 + b) + [x ~ z]", "The number 1 cannot be part of a product"),
        ("y ~ a:. + [x ~ z]", "name the covariates"),
        ("y ~ a:[x ~ z]", r"'a:\[x ~ z\]' must be a term of its own"),
        ("y ~ a:(b + [x ~ z])", "a term of its own"),
        ("y ~ linear(a) - b + [x ~ z]", "a term of its own"),
        ("y ~ C(g) C(t) + [x ~ z]", r"Join terms with '\+'"),
    ],
)
def test_errors_show_the_way(formula, message):
    with pytest.raises(NpivoError, match=message):
        parse_formula(formula)
