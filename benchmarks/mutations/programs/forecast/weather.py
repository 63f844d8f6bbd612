QUESTION = "Do I need an umbrella in Reykjavík today?"


def get_forecast(city="Oslo"):
    return f"{city}: rain from 15:00"


def get_time():
    return "It is 13:20."


FUNCTIONS = {"get_forecast": get_forecast, "get_time": get_time}
