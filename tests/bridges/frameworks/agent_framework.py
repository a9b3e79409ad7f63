from agent_framework import FileHistoryProvider, FileSessionStore


def file_store(directory):
    return FileSessionStore(directory)


def file_history(directory):
    return FileHistoryProvider(directory)
