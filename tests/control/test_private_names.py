"""@syntax on names that Python mangles, against the same methods run for each lane."""

import pytest
from derivatives import close

import tracejit as tj


class _Counter:
    def __init__(self, zero):
        self.__total = zero + 0
        self.__inner = self.Inner(zero)

    class Inner:
        __slots__ = ("__total",)

        def __init__(self, zero):
            self.__total = zero + 0

        def total(self):
            return self.__total

    def attribute(self, n):
        while n > 0:
            if n % 2 == 1:
                self.__total = self.__total + n
            n = n - 1
        return self.__total

    def attribute_of_another_class(self, n):
        if n > 2:
            self.__inner._Inner__total = n * 2
        return self.__inner.total()

    def variables(self, __n):
        __sum = __n * 0
        for __level in [__n * 0 + 2, __n * 0 + 4]:
            while __n > __level:
                __sum, __n = __sum + __n, __n - 3
            if __n < __level:
                break
        return __sum * 10 + __level

    def closure(self, n):
        __sum = n * 0

        def __add(amount):
            nonlocal __sum
            __sum = __sum + amount

        if n > 2:
            __add(n)
        return __sum

    def inner_class(self, n):
        class Other:
            def run(self):
                self.__total = n * 0
                if n > 2:
                    self.__total = n
                return self._Other__total

        return Other().run()


@pytest.mark.parametrize(
    "name", ["attribute", "attribute_of_another_class", "variables", "closure", "inner_class"]
)
def test_private_names_change_in_the_running_lanes(T, name):
    f, values = getattr(_Counter, name), list(range(8))
    actual = tj.syntax(f, recursive=True)(_Counter(T.Int32(0)), T.Int32(values))
    close(actual, [f(_Counter(0), n) for n in values])
