/** How a member's refusal of a watch ends, if the client has only asked for too many at once. */
export const CREATE_AGAIN = "answers on this stream were unread; read them, then create the watch again";
