BALANCES = {"checking": 120, "savings": 900}


def get_balance(account):
    if account not in BALANCES:
        raise LookupError(f"There is no account named {account}.")
    return f"{account} holds {BALANCES[account]} euros"


def transfer(source, target, euros):
    print(f"Ledger: {euros} euros from {source} to {target}")
    return "The transfer is booked."


FUNCTIONS = {"get_balance": get_balance, "transfer": transfer}
