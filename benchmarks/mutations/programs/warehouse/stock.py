STOCK = {"A1": 7, "B2": 3}
ORDERS = ["Reserve one A1 and one B2 for order 00417.", "How many B2 fill 4 boxes of 12?"]


def count_stock(sku):
    return f"{STOCK[sku]} units of {sku} are in stock"


def reserve(order, items):
    return f"Order {order} holds {' and '.join(item['sku'] for item in items)}"


def count_units(boxes, box_size):
    return f"{boxes * box_size} units in all"


FUNCTIONS = {function.__name__: function for function in (count_stock, reserve, count_units)}
