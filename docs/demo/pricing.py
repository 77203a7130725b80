"""The demo's Python program: it prices baskets, and looks for each product the slow way."""

import json
from decimal import Decimal

CATALOGUE = [{"sku": f"sku-{number}", "price": f"{number % 90}.95"} for number in range(400)]


def find_product(sku: str) -> dict[str, str]:
    for product in CATALOGUE:
        if product["sku"] == sku:
            return product
    raise KeyError(sku)


class Basket:
    def __init__(self, request: str) -> None:
        self.skus: list[str] = json.loads(request)

    def total(self) -> Decimal:
        return sum((Decimal(find_product(sku)["price"]) for sku in self.skus), Decimal())


def serve() -> None:
    request = json.dumps([f"sku-{number * 37 % 100}" for number in range(50)])
    print("ready", flush=True)
    while True:
        Basket(request).total()


serve()
