"""A bot on python-telegram-bot, at its default settings, behind a webhook of its own."""

import contextlib
import os
from collections.abc import AsyncIterator

from fastapi import FastAPI, Header, HTTPException, Request
from openai import AsyncOpenAI, OpenAIError
from telegram import Update
from telegram.ext import Application, ContextTypes, MessageHandler, filters

model = AsyncOpenAI()
bot = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).updater(None).build()


async def on_message(update: Update, context: ContextTypes.DEFAULT_TYPE) -> None:
    history = context.chat_data.setdefault("history", [])
    prompt = {"role": "user", "content": update.message.text}
    await update.message.chat.send_action("typing")
    try:
        completion = await model.chat.completions.create(model="gpt-5", messages=[*history, prompt])
    except OpenAIError:
        await update.message.reply_text("Sorry, that has failed.")
        return
    answer = completion.choices[0].message.content
    history += [prompt, {"role": "assistant", "content": answer}]
    await update.message.reply_text(answer)


@contextlib.asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    bot.add_handler(MessageHandler(filters.TEXT, on_message))
    async with bot:
        await bot.start()
        yield
        await bot.stop()


app = FastAPI(lifespan=lifespan)


@app.post("/telegram")
async def webhook(request: Request, x_telegram_bot_api_secret_token: str = Header("")) -> None:
    if x_telegram_bot_api_secret_token != os.environ["TELEGRAM_WEBHOOK_SECRET"]:
        raise HTTPException(403)
    await bot.update_queue.put(Update.de_json(await request.json(), bot.bot))
